//! Embeds the planner, and names the shared library, so that programs find it by that name and not by a path.

fn main() {
    scoria_common::build::embed("planner");
    scoria_common::build::link_for_loading();
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux" | "android") => println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libmlworkloadlib.so"),
        // This spelling suits both a compiler and a bare linker.
        Ok("macos") => {
            println!("cargo::rustc-link-arg-cdylib=-install_name");
            println!("cargo::rustc-link-arg-cdylib=@rpath/libmlworkloadlib.dylib");
        }
        _ => {}
    }
}
