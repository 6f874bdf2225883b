//! Reading `pNext` chains.

use crate::vk;
use std::ffi::c_void;
use std::ptr;

type Header = vk::BaseOutStructure;

/// The `sType` of `T`, which must be a Vulkan structure that has one.
pub fn kind_of<T: Default>() -> vk::StructureType {
    const { assert!(size_of::<T>() >= size_of::<Header>()) };
    unsafe { *ptr::from_ref(&T::default()).cast() }
}

pub unsafe fn walk(next: *const c_void) -> impl Iterator<Item = *mut Header> {
    let present = |node: *mut Header| (!node.is_null()).then_some(node);
    std::iter::successors(present(next.cast_mut().cast()), move |&node| present((*node).next))
}

unsafe fn locate<T: Default>(next: *const c_void) -> Option<*mut T> {
    walk(next).find(|&node| (*node).s_type == kind_of::<T>()).map(|node| node.cast())
}

pub unsafe fn find<'a, T: Default>(next: *const c_void) -> Option<&'a T> {
    locate::<T>(next).map(|node| &*node)
}

/// Finds a structure in a chain of outputs.
pub unsafe fn find_mut<'a, T: Default>(next: *mut c_void) -> Option<&'a mut T> {
    locate::<T>(next).map(|node| &mut *node)
}

/// Runs a query with the output structures of the given `kinds` unlinked, as the driver does not know them.
pub unsafe fn hiding<T, R>(head: *mut T, kinds: &[vk::StructureType], query: impl FnOnce() -> R) -> R {
    let nodes: Vec<_> = walk(head.cast()).collect();
    let link = |nodes: &[*mut Header]| {
        for (index, &node) in nodes.iter().enumerate() {
            let next = nodes.get(index + 1).copied().unwrap_or(ptr::null_mut());
            if (*node).next != next {
                (*node).next = next;
            }
        }
    };
    link(&nodes.iter().copied().filter(|&node| !kinds.contains(&(*node).s_type)).collect::<Vec<_>>());
    let result = query();
    link(&nodes);
    result
}
