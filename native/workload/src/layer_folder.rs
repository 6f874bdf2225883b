//! Tells the Vulkan loader where Scoria's layers are, when it does not know them.

use std::env;
use std::path::{Path, PathBuf};

const MANIFESTS: &str = "share/vulkan/explicit_layer.d";

/// The file that holds this code: the shared library, or the program that it was linked into.
#[cfg(unix)]
fn own_file() -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
    use std::os::unix::ffi::OsStrExt;

    unsafe extern "C" {
        /// The first of `Dl_info`'s four pointers is the file's name.
        fn dladdr(address: *const c_void, info: *mut [*const c_char; 4]) -> c_int;
    }
    let mut info = [std::ptr::null(); 4];
    let is_found = unsafe { dladdr(own_file as *const c_void, &mut info) } != 0 && !info[0].is_null();
    let path = is_found.then(|| PathBuf::from(OsStr::from_bytes(unsafe { CStr::from_ptr(info[0]) }.to_bytes())));
    path.filter(|path| path.is_absolute())
}

/// On Windows the library lies beside its program.
#[cfg(not(unix))]
fn own_file() -> Option<PathBuf> {
    None
}

/// The folder that was asked for, else `SCORIA_LAYER_DIR`, else the archive's layout around the library or the program.
pub fn find(asked: Option<PathBuf>) -> Option<PathBuf> {
    let beside = [own_file(), env::current_exe().ok()].into_iter().flatten();
    let beside = beside.flat_map(|file| Vec::from_iter(file.ancestors().skip(1).take(2).map(|up| up.join(MANIFESTS))));
    let named = asked.into_iter().chain(env::var_os("SCORIA_LAYER_DIR").map(PathBuf::from));
    named.chain(beside).find(|folder| folder.join("VkLayer_Graph.json").is_file())
}

/// The loader takes further folders only from the environment.
pub unsafe fn add_to_search(folder: &Path) {
    // Where VK_LAYER_PATH is set, the loader ignores VK_ADD_LAYER_PATH.
    let name = if env::var_os("VK_LAYER_PATH").is_some() { "VK_LAYER_PATH" } else { "VK_ADD_LAYER_PATH" };
    let present = env::var_os(name).unwrap_or_default();
    let others = env::split_paths(&present).filter(|other| !other.as_os_str().is_empty() && other != folder);
    if let Ok(paths) = env::join_paths([folder.to_owned()].into_iter().chain(others)) {
        env::set_var(name, paths);
    }
}
