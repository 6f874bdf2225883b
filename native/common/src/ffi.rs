//! Vulkan's C conventions, in Rust's terms.

use crate::vk;
use std::borrow::Cow;
use std::ffi::{CStr, c_char};

/// A counted array, whose pointer may be anything when the count is 0.
pub unsafe fn slice<'a, T>(items: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        Ok(count) if count > 0 && !items.is_null() => std::slice::from_raw_parts(items, count),
        _ => &[],
    }
}

pub unsafe fn slice_mut<'a, T>(items: *mut T, count: impl TryInto<usize>) -> &'a mut [T] {
    match count.try_into() {
        Ok(count) if count > 0 && !items.is_null() => std::slice::from_raw_parts_mut(items, count),
        _ => &mut [],
    }
}

pub unsafe fn text<'a>(text: *const c_char) -> Cow<'a, str> {
    if text.is_null() { Cow::Borrowed("") } else { CStr::from_ptr(text).to_string_lossy() }
}

pub fn bytes_of(words: &[u32]) -> &[u8] {
    unsafe { slice(words.as_ptr().cast(), size_of_val(words)) }
}

pub fn words_of(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word)).collect()
}

/// Answers Vulkan's two-call enumeration. `fill` writes one item, and so can leave `sType` and `pNext` alone.
pub unsafe fn answer<T, U>(items: &[T], count: &mut u32, out: *mut U, fill: impl Fn(&mut U, &T)) -> vk::Result {
    if out.is_null() {
        *count = items.len() as u32;
        return vk::Result::SUCCESS;
    }
    *count = (*count).min(items.len() as u32);
    slice_mut(out, *count).iter_mut().zip(items).for_each(|(target, item)| fill(target, item));
    if (*count as usize) < items.len() { vk::Result::INCOMPLETE } else { vk::Result::SUCCESS }
}

/// Makes both calls of an enumeration.
pub fn ask<T: Default + Clone>(call: impl Fn(*mut u32, *mut T) -> vk::Result) -> Result<Vec<T>, vk::Result> {
    let succeeded = |result: vk::Result| if result.as_raw() < 0 { Err(result) } else { Ok(()) };
    let mut count = 0;
    succeeded(call(&mut count, std::ptr::null_mut()))?;
    let mut items = vec![T::default(); count as usize];
    succeeded(call(&mut count, items.as_mut_ptr()))?;
    items.truncate(count as usize);
    Ok(items)
}
