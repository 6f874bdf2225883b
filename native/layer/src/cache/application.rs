//! The layer's share of a `VkPipelineCache`. In the cache's data it follows the driver's own, header included.

use super::{Entry, Key, archive};
use crate::device::{Device, extends};
use crate::error::{Check, Fallible};
use crate::ffi::{self, vk};
use crate::table::Table;
use std::ffi::c_void;
use std::ptr;
use xxhash_rust::xxh3::xxh3_128;

pub type ApplicationCache = Table<Key, [Vec<u8>]>;

extends! {
    CacheDevice(Device) {
        pub caches: Table<vk::PipelineCache, ApplicationCache>,
    }
}

pub unsafe fn create(
    device: &CacheDevice,
    info: &vk::PipelineCacheCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::PipelineCache,
) -> vk::Result {
    let data = ffi::slice(info.initial_data.cast::<u8>(), info.initial_data_size);
    let (drivers, ours) = split(data);
    let create = |initial_data_size| {
        let info = vk::PipelineCacheCreateInfo { initial_data_size, ..*info };
        (device.next.create_pipeline_cache)(device.handle, &info, allocator, out)
    };
    let mut result = create(drivers.len());
    // A truncated file cannot be told from a driver's own data, and some drivers refuse it instead of starting empty.
    if result == vk::Result::ERROR_UNKNOWN {
        result = create(0);
    }
    if result == vk::Result::SUCCESS {
        let cache = ApplicationCache::default();
        if is_from_this_driver(device, drivers) {
            archive::entries(&ours)
                .for_each(|(key, parts)| cache.insert(key, parts.iter().map(|part| part.to_vec()).collect::<Entry>()));
        }
        device.caches.insert(*out, cache);
    }
    result
}

/// The layer's first part seals the driver's data, so that damage to either is a miss.
fn seal(drivers: &[u8]) -> Key {
    xxh3_128(drivers).to_le_bytes()
}

/// The driver's data, and the parts that hold the layer's entries.
fn split(data: &[u8]) -> (&[u8], Vec<&[u8]>) {
    match archive::decode_tail(data) {
        Some((drivers, parts)) if parts.first() == Some(&&seal(drivers)[..]) => (drivers, parts[1..].to_vec()),
        _ if data.ends_with(&archive::MAGIC) => (&[], Vec::new()),
        _ => (data, Vec::new()),
    }
}

/// Checks `VkPipelineCacheHeaderVersionOne`. An identifier must not find a plan made for another device.
fn is_from_this_driver(device: &Device, data: &[u8]) -> bool {
    let properties = &device.capabilities.properties;
    let (vendor, model) = (properties.vendor_id.to_le_bytes(), properties.device_id.to_le_bytes());
    let identity = [&vendor[..], &model, &properties.pipeline_cache_uuid[..]].concat();
    data.get(8..).is_some_and(|rest| rest.starts_with(&identity))
}

pub unsafe fn destroy(device: &CacheDevice, handle: vk::PipelineCache, allocator: *const vk::AllocationCallbacks) {
    device.caches.remove(handle);
    (device.next.destroy_pipeline_cache)(device.handle, handle, allocator);
}

pub unsafe fn data(
    device: &CacheDevice,
    handle: vk::PipelineCache,
    size: &mut usize,
    out: *mut c_void,
) -> Fallible<vk::Result> {
    let capacity = *size;
    // Lavapipe does not say how much it wrote, so the driver is offered no more room than it asks for.
    let read = &device.next.get_pipeline_cache_data;
    let mut result = read(device.handle, handle, size, ptr::null_mut());
    if result == vk::Result::SUCCESS && !out.is_null() {
        *size = capacity.min(*size);
        result = read(device.handle, handle, size, out);
    }
    result.check("reading a pipeline cache")?;
    let mut entries = device.caches.get(handle).map_or_else(Vec::new, |cache| cache.entries());
    if entries.is_empty() || result != vk::Result::SUCCESS {
        return Ok(result);
    }
    entries.sort_unstable_by_key(|(key, _)| *key);
    let counts: Vec<_> = entries.iter().map(|(_, entry)| (entry.len() as u32).to_le_bytes()).collect();
    let seal = seal(ffi::slice(out.cast(), *size));
    let mut parts = vec![&seal[..]];
    for ((key, entry), count) in entries.iter().zip(&counts) {
        parts.extend([&key[..], count].into_iter().chain(entry.iter().map(Vec::as_slice)));
    }
    let length = archive::encoded_length(&parts);
    if !out.is_null() {
        if capacity - *size < length {
            return Ok(vk::Result::INCOMPLETE);
        }
        ptr::copy_nonoverlapping(archive::encode(&parts).as_ptr(), out.byte_add(*size).cast(), length);
    }
    *size += length;
    Ok(result)
}

pub unsafe fn merge(
    device: &CacheDevice,
    target: vk::PipelineCache,
    count: u32,
    sources: *const vk::PipelineCache,
) -> vk::Result {
    let caches = &device.caches;
    if let Some(target) = caches.get(target) {
        let entries = ffi::slice(sources, count)
            .iter()
            .filter_map(|&source| caches.get(source))
            .flat_map(|source| source.entries());
        entries.for_each(|(key, entry)| target.insert(key, entry));
    }
    (device.next.merge_pipeline_caches)(device.handle, target, count, sources)
}
