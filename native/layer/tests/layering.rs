//! Keeps the layer's modules out of circles: each may use only those before it in `ORDER`.

use std::fs;
use std::path::{Path, PathBuf};

const ORDER: &str = "log files settings table ffi error driver extensions device cache compiler threads kernels tensor \
                     supplied shader descriptor command weights graph physical loader node";

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// The modules that paths from `crate::` name, in a list or alone.
fn modules_used(text: &str) -> Vec<&str> {
    let paths = text.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(", ").collect(),
        None => vec![rest],
    });
    paths.map(|path| path.split(|letter: char| !letter.is_alphanumeric()).next().unwrap()).collect()
}

#[test]
fn modules_use_only_those_beneath_them() {
    let rank = |module: &str| ORDER.split(' ').position(|known| known == module);
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        assert!(module == "lib" || rank(module).is_some(), "{module} has no place in the order");
        for file in sources(&path) {
            for used in modules_used(&fs::read_to_string(&file).unwrap()) {
                // An error holds a Vulkan code, and an entry point reports an error.
                let is_allowed = rank(used) <= rank(module) || (module, used) == ("ffi", "error");
                assert!(is_allowed, "{} uses {used}, which is above it", file.display());
            }
        }
    }
}
