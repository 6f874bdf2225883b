//! Has the driver compile kernels. Its binaries are cached kernel by kernel, so any plan finds those of any other.

use super::{Built, Kernel};
use crate::cache::{Entry, Key, KeyBuilder, Stores};
use crate::driver::owned::{Creates, Owned, module_info};
use crate::error::{Check, Fallible};
use crate::ffi::{vk, vk::Handle};
use crate::{table::lock, threads};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

unsafe fn read_cache(cache: &Owned<vk::PipelineCache>) -> Option<Vec<u8>> {
    let read = |size, out| (cache.driver.next.get_pipeline_cache_data)(cache.driver.handle, cache.handle, size, out);
    let mut size = 0;
    (read(&raw mut size, ptr::null_mut()) == vk::Result::SUCCESS).then_some(())?;
    let mut data = vec![0u8; size];
    (read(&raw mut size, data.as_mut_ptr().cast()) == vk::Result::SUCCESS).then_some(())?;
    data.truncate(size);
    // Some drivers, such as lavapipe, give only the header.
    (size > size_of::<vk::PipelineCacheHeaderVersionOne>()).then_some(data)
}

impl Kernel {
    fn binary_key(&self) -> Key {
        let properties = &self.layout.object.driver.capabilities.properties;
        let key = KeyBuilder::new("binary").with(self.key).with(self.layout.fingerprint);
        key.with(*properties.pipeline_cache_uuid).with(properties.driver_version.to_le_bytes()).finish()
    }

    unsafe fn compile(&self, code: &[u32], cache: vk::PipelineCache) -> Fallible<Owned<vk::Pipeline>> {
        let Owned { handle: layout, driver } = &self.layout.object;
        let module = module_info(code).create(driver)?;
        let mut stage = vk::PipelineShaderStageCreateInfo {
            stage: vk::ShaderStageFlags::COMPUTE,
            module: module.handle,
            name: c"main".as_ptr(),
            ..Default::default()
        };
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(size) = self.subgroup_size {
            if driver.capabilities.features13.compute_full_subgroups == vk::TRUE {
                stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
            }
            if driver.capabilities.chooses_subgroup_size() {
                required.required_subgroup_size = size;
                stage.next = ptr::from_ref(&required).cast();
            }
        }
        let info = vk::ComputePipelineCreateInfo {
            flags: self.layout.interface.flags,
            stage,
            layout: *layout,
            ..Default::default()
        };
        let mut handle = vk::Pipeline::null();
        (driver.next.create_compute_pipelines)(driver.handle, cache, 1, &info, ptr::null(), &mut handle)
            .check(&format!("compiling the kernel {}", self.name))?;
        Ok(Owned { handle, driver: driver.clone() })
    }

    unsafe fn build(&self, stores: &Stores) -> Fallible {
        let mut code = lock(&self.code);
        if self.built.get().is_some() {
            return Ok(());
        }
        let stored = stores.get(self.binary_key());
        let data = stored.as_ref().and_then(|entry| entry.first());
        let info = vk::PipelineCacheCreateInfo {
            initial_data_size: data.map_or(0, Vec::len),
            initial_data: data.map_or(ptr::null(), |data| data.as_ptr().cast()),
            ..Default::default()
        };
        let cache = info.create(&self.layout.object.driver)?;
        let pipeline = self.compile(&code, cache.handle)?;
        let binary = stored.or_else(|| {
            let entry = Entry::from([read_cache(&cache)?]);
            stores.put(self.binary_key(), entry.clone());
            Some(entry)
        });
        self.built.get_or_init(|| Built { pipeline, binary });
        *code = Vec::new();
        Ok(())
    }
}

/// How many kernels this process has set out to build, and how many of those the driver is done with.
pub static KERNELS_QUEUED: AtomicUsize = AtomicUsize::new(0);
pub static KERNELS_FINISHED: AtomicUsize = AtomicUsize::new(0);

/// Builds those that nobody has built yet, and returns how many they were. Drivers take far longer than our compiler,
/// so every core helps, and the longest kernels start first.
pub unsafe fn build_all<'a>(kernels: impl IntoIterator<Item = &'a Arc<Kernel>>, stores: &Stores) -> Fallible<usize> {
    let mut all: Vec<_> = kernels.into_iter().collect();
    all.sort_unstable_by_key(|kernel| (std::cmp::Reverse(kernel.code_bytes), Arc::as_ptr(kernel)));
    all.dedup_by_key(|kernel| Arc::as_ptr(kernel));
    let unbuilt: Vec<_> = all.iter().filter(|kernel| kernel.built.get().is_none()).collect();
    KERNELS_QUEUED.fetch_add(unbuilt.len(), Ordering::Relaxed);
    threads::map(&unbuilt, usize::MAX, |kernel| {
        let outcome = kernel.build(stores);
        KERNELS_FINISHED.fetch_add(1, Ordering::Relaxed);
        outcome
    })?;
    if let Some(cache) = &stores.application {
        let binaries = all.iter().filter_map(|kernel| Some((kernel.binary_key(), kernel.built.get()?.binary.clone()?)));
        binaries.for_each(|(key, binary)| cache.insert(key, binary));
    }
    Ok(unbuilt.len())
}
