//! Destroys the Vulkan objects of a worker thread that was terminated, after which no JavaScript can run.
//!
//! An object is listed before it is made, and the driver writes its handle straight into the entry. So a worker that
//! is stopped at any moment has listed all that it has. One thread uses a list, so there is no lock.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};

/// A destroying command takes at most a parent, a handle and an allocator. It ignores arguments that it does not have.
type Command = unsafe extern "system" fn(u64, u64, u64);
/// `vkGetInstanceProcAddr` or `vkGetDeviceProcAddr`.
type Lookup = unsafe extern "system" fn(u64, *const c_char) -> Option<Command>;

#[repr(C)]
struct Entry {
    /// Comes first, so that the entry's address is where to create the object. Zero until that has succeeded.
    handle: u64,
    /// Zero for an instance or a device, which is destroyed by its own handle alone.
    parent: u64,
    lookup: Lookup,
    command: CString,
    number: u64,
}

#[derive(Default)]
struct List {
    entries: BTreeMap<u64, *mut Entry>,
    count: u64,
}

impl Entry {
    unsafe fn call(&self, command: &CStr) {
        let (first, second) = if self.parent == 0 { (self.handle, 0) } else { (self.parent, self.handle) };
        if self.handle != 0
            && let Some(function) = (self.lookup)(first, command.as_ptr())
        {
            function(first, second, 0);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn scoriaTeardownCreate() -> *mut List {
    Box::into_raw(Box::default())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoriaTeardownAdd(
    list: &mut List,
    lookup: Lookup,
    command: *const c_char,
    parent: u64,
) -> *mut Entry {
    list.count += 1;
    let entry = Entry { handle: 0, parent, lookup, command: CStr::from_ptr(command).into(), number: list.count };
    *list.entries.entry(list.count).or_insert(Box::into_raw(Box::new(entry)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoriaTeardownRemove(list: &mut List, entry: *mut Entry) {
    list.entries.remove(&Box::from_raw(entry).number);
}

/// A cleanup hook of Node's, which runs it after the worker's calls on other threads have returned.
#[unsafe(no_mangle)]
unsafe extern "C" fn scoriaTeardownRun(list: *mut List) {
    let entries = Box::from_raw(list).entries.into_values().rev().map(|entry| Box::from_raw(entry));
    // A messenger's callback has gone with the worker, so nothing may be reported from here on.
    let (messengers, others): (Vec<_>, Vec<_>) =
        entries.partition(|entry| entry.command.as_c_str() == c"vkDestroyDebugUtilsMessengerEXT");
    for entry in &messengers {
        entry.call(&entry.command);
    }
    for device in others.iter().filter(|entry| entry.command.as_c_str() == c"vkDestroyDevice") {
        device.call(c"vkDeviceWaitIdle");
    }
    for entry in &others {
        entry.call(&entry.command);
    }
}
