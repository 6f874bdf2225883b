//! Names the shared library, so that programs find it by that name and not by the path it was linked from.

fn main() {
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libvgf.so"),
        // Newer devices have 16 KiB pages.
        Ok("android") => println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libvgf.so,-z,max-page-size=16384"),
        // This spelling suits both a compiler and a bare linker.
        Ok("macos") => {
            println!("cargo::rustc-link-arg-cdylib=-install_name");
            println!("cargo::rustc-link-arg-cdylib=@rpath/libvgf.dylib");
        }
        _ => {}
    }
    println!("cargo::rerun-if-changed=build.rs");
}
