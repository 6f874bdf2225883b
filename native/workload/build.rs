//! Embeds the planner, and names the shared library, so that programs find it by that name and not by a path.

fn main() {
    scoria_common::build::embed("planner");
    scoria_common::build::link_for_loading();
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux" | "android") => println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libmlworkloadlib.so"),
        Ok("macos") => println!("cargo::rustc-link-arg-cdylib=-Wl,-install_name,@rpath/libmlworkloadlib.dylib"),
        _ => {}
    }
}
