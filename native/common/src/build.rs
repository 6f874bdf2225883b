//! For the build scripts of libraries that embed a bundle.

use rquickjs::{CatchResultExt, Context, Module, Runtime, WriteOptions};
use std::{env, fs, path::Path};

/// Turns `build/NAME.js` into QuickJS bytecode, as `NAME.bytecode` in `OUT_DIR`.
pub fn embed(name: &str) {
    let bundle = format!("../../build/{name}.js");
    println!("cargo::rerun-if-changed={bundle}");
    let source =
        fs::read(bundle).unwrap_or_else(|_| panic!("build/{name}.js is missing: run `npm run build -- compiler`"));
    let runtime = Runtime::new().expect("QuickJS starts");
    let bytecode = Context::full(&runtime).expect("QuickJS starts").with(|context| {
        let module = Module::declare(context.clone(), format!("{name}.js"), source).catch(&context);
        let options = WriteOptions { strip_source: true, ..Default::default() };
        module.unwrap_or_else(|error| panic!("{error}")).write(options).expect("a module can be written")
    });
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join(format!("{name}.bytecode")), bytecode).expect("OUT_DIR is writable");
}

/// Gives the linker what a shared library needs that is loaded and unloaded while a program runs.
pub fn link_for_loading() {
    // The loader unloads layers with their instance, but thread-local destructors must outlive that.
    if matches!(env::var("CARGO_CFG_TARGET_OS").as_deref(), Ok("linux" | "android" | "freebsd")) {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
    // Newer Android devices have 16 KiB pages, and refuse libraries that are aligned to less.
    if env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("android") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,max-page-size=16384");
    }
}
