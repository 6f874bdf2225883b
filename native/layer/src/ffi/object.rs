//! The objects that no driver knows: tensors, views, sessions and deferred operations. A handle is the address of a
//! Rust value, allocated through the application's callbacks if it gives any.

use super::vk::{self, Handle};
use crate::error::{Error, Fallible};
use std::alloc::{self, Layout};

pub trait Object: Handle<Repr = u64> {
    type Value;

    unsafe fn create(value: Self::Value, allocator: *const vk::AllocationCallbacks) -> Fallible<Self> {
        const { assert!(size_of::<Self::Value>() > 0) };
        let layout = Layout::new::<Self::Value>();
        let place: *mut Self::Value = match allocator.as_ref() {
            Some(&vk::AllocationCallbacks { allocation: Some(allocate), user_data, .. }) => {
                allocate(user_data, layout.size(), layout.align(), vk::SystemAllocationScope::OBJECT).cast()
            }
            _ => alloc::alloc(layout).cast(),
        };
        if place.is_null() {
            return Err(Error::out_of_memory(format!("no host memory for a {:?}", Self::TYPE)));
        }
        place.write(value);
        Ok(Self::from_raw(place.expose_provenance() as u64))
    }

    unsafe fn value<'a>(self) -> Fallible<&'a Self::Value> {
        let place = std::ptr::with_exposed_provenance::<Self::Value>(self.as_raw() as usize);
        place.as_ref().ok_or_else(|| Error::invalid(format!("a {:?} handle is null", Self::TYPE)))
    }

    /// Frees the object, and returns its value unless the handle is null.
    unsafe fn destroy(self, allocator: *const vk::AllocationCallbacks) -> Option<Self::Value> {
        if self.is_null() {
            return None;
        }
        let place = std::ptr::with_exposed_provenance_mut::<Self::Value>(self.as_raw() as usize);
        let value = place.read();
        match allocator.as_ref() {
            Some(&vk::AllocationCallbacks { free: Some(free), user_data, .. }) => free(user_data, place.cast()),
            _ => alloc::dealloc(place.cast(), Layout::new::<Self::Value>()),
        }
        Some(value)
    }
}
