//! Turns the bundled compiler into QuickJS bytecode, which the library embeds.

fn main() {
    scoria_common::build::embed("compiler");
    scoria_common::build::link_for_loading();
    // A macOS library would otherwise carry the path that it was built at as its name.
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("macos") {
        println!("cargo::rustc-link-arg-cdylib=-install_name");
        println!("cargo::rustc-link-arg-cdylib=@rpath/libVkLayer_Scoria.dylib");
    }
}
