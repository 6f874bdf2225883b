//! A plan's kernels as driver pipelines, and the recording of steps that run them.

use crate::cache::{Entry, KeyBuilder, Stores};
use crate::compiler::plan::{Environment, Kernel, PUSH_CONSTANT_BYTES, Plan, Step};
use crate::compiler::{self, Compiled};
use crate::device::Device;
use crate::driver::Driver;
use crate::driver::barrier;
use crate::driver::owned::{Creates, Owned, module_info};
use crate::error::{Check, Fallible};
use crate::ffi::{self, vk, vk::Handle};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{ptr, thread};

const MAX_THREADS: usize = 16;

/// How kernels meet the application's descriptors.
#[derive(Default)]
pub struct Interface {
    /// Each set's layout, with a fingerprint that is equal for identically defined layouts.
    pub sets: Vec<(vk::DescriptorSetLayout, u64)>,
    pub layout_flags: vk::PipelineLayoutCreateFlags,
    pub flags: vk::PipelineCreateFlags,
}

pub struct Kernels {
    pub pipelines: Vec<Owned<vk::Pipeline>>,
    /// The application's set layouts, and the kernels' own push constants.
    pub layout: Owned<vk::PipelineLayout>,
}

struct Builder<'a> {
    driver: &'a Arc<Driver>,
    blobs: &'a [Vec<u8>],
    layout: vk::PipelineLayout,
    flags: vk::PipelineCreateFlags,
    cache: vk::PipelineCache,
}

impl Builder<'_> {
    unsafe fn build_one(&self, kernel: &Kernel) -> Fallible<Owned<vk::Pipeline>> {
        let driver = self.driver;
        let module = module_info(&ffi::words_of(&self.blobs[kernel.blob])).create(driver)?;
        let mut stage = vk::PipelineShaderStageCreateInfo {
            stage: vk::ShaderStageFlags::COMPUTE,
            module: module.handle,
            name: c"main".as_ptr(),
            ..Default::default()
        };
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(size) = kernel.subgroup_size {
            if driver.capabilities.features13.compute_full_subgroups == vk::TRUE {
                stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
            }
            if driver.capabilities.chooses_subgroup_size() {
                required.required_subgroup_size = size;
                stage.next = ptr::from_ref(&required).cast();
            }
        }
        let info =
            vk::ComputePipelineCreateInfo { flags: self.flags, stage, layout: self.layout, ..Default::default() };
        let mut handle = vk::Pipeline::null();
        (driver.next.create_compute_pipelines)(driver.handle, self.cache, 1, &info, ptr::null(), &mut handle)
            .check(&format!("compiling the kernel {}", kernel.name))?;
        Ok(Owned { handle, driver: driver.clone() })
    }

    /// Drivers take far longer than our compiler, so every core helps. The longest kernels start first.
    unsafe fn build_all(&self, kernels: &[Kernel]) -> Fallible<Vec<Owned<vk::Pipeline>>> {
        let mut order: Vec<_> = (0..kernels.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(self.blobs[kernels[index].blob].len()));
        let taken = AtomicUsize::new(0);
        let work = || {
            let indices = std::iter::from_fn(|| order.get(taken.fetch_add(1, Relaxed)));
            let built =
                indices.map(|&index| Ok((index, self.build_one(&kernels[index])?))).collect::<Fallible<Vec<_>>>();
            built.inspect_err(|_| taken.store(order.len(), Relaxed))
        };
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(kernels.len());
        let shares: Vec<Fallible<_>> = thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| compiler::spawn(scope, work)).collect();
            workers.into_iter().map(|join| join?()).collect()
        });
        let mut built: Vec<_> = shares.into_iter().collect::<Fallible<Vec<_>>>()?.into_iter().flatten().collect();
        built.sort_unstable_by_key(|(index, _)| *index);
        Ok(built.into_iter().map(|(_, pipeline)| pipeline).collect())
    }
}

unsafe fn read_cache(cache: &Owned<vk::PipelineCache>) -> Option<Vec<u8>> {
    let read = |size, out| (cache.driver.next.get_pipeline_cache_data)(cache.driver.handle, cache.handle, size, out);
    let mut size = 0;
    (read(&raw mut size, ptr::null_mut()) == vk::Result::SUCCESS).then_some(())?;
    let mut data = vec![0u8; size];
    (read(&raw mut size, data.as_mut_ptr().cast()) == vk::Result::SUCCESS).then_some(())?;
    data.truncate(size);
    Some(data)
}

impl Kernels {
    pub unsafe fn build(
        device: &Device,
        plan: &Plan,
        compiled: &Compiled,
        interface: &Interface,
        stores: &Stores,
    ) -> Fallible<Self> {
        let driver = &device.driver;
        let handles: Vec<_> = interface.sets.iter().map(|(handle, _)| *handle).collect();
        let push = vk::PushConstantRange {
            stage_flags: vk::ShaderStageFlags::COMPUTE,
            offset: 0,
            size: PUSH_CONSTANT_BYTES as u32,
        };
        let layout = vk::PipelineLayoutCreateInfo {
            flags: interface.layout_flags,
            set_layout_count: handles.len() as u32,
            set_layouts: handles.as_ptr(),
            push_constant_range_count: 1,
            push_constant_ranges: &push,
            ..Default::default()
        }
        .create(driver)?;

        let properties = &driver.capabilities.properties;
        let key = KeyBuilder::new("binaries").with(compiled.key).with(*properties.pipeline_cache_uuid);
        let key = key.with(properties.driver_version.to_le_bytes()).with(interface.flags.bits().to_le_bytes());
        let key = interface.sets.iter().fold(key, |key, (_, fingerprint)| key.with(fingerprint.to_le_bytes())).finish();
        let stored = stores.get(key);
        let binaries = stored.as_ref().and_then(|entry| entry.first()).map_or(&[][..], Vec::as_slice);
        let cache = vk::PipelineCacheCreateInfo {
            initial_data_size: binaries.len(),
            initial_data: if binaries.is_empty() { ptr::null() } else { binaries.as_ptr().cast() },
            ..Default::default()
        }
        .create(driver)?;

        let builder = Builder {
            driver,
            blobs: compiled.blobs(),
            layout: layout.handle,
            flags: interface.flags,
            cache: cache.handle,
        };
        let pipelines = builder.build_all(&plan.kernels)?;
        if stored.is_none()
            && stores.keeps_anything()
            && let Some(binaries) = read_cache(&cache)
        {
            stores.put(key, Entry::from([binaries]));
        }
        Ok(Self { pipelines, layout })
    }

    pub unsafe fn push(&self, commands: vk::CommandBuffer, bytes: &[u8]) {
        let (next, stage) = (&self.layout.driver.next, vk::ShaderStageFlags::COMPUTE);
        if !bytes.is_empty() {
            (next.cmd_push_constants)(
                commands,
                self.layout.handle,
                stage,
                0,
                bytes.len() as u32,
                bytes.as_ptr().cast(),
            );
        }
    }

    /// Records `steps`. With `timestamps`, each runs alone, between queries `n` and `n + 1`.
    pub unsafe fn record(
        &self,
        commands: vk::CommandBuffer,
        steps: &[Step],
        environment: &Environment,
        timestamps: Option<vk::QueryPool>,
    ) {
        let driver = &*self.layout.driver;
        let stamp = |query: usize| {
            if let Some(pool) = timestamps {
                (driver.next.cmd_write_timestamp2)(commands, vk::PipelineStageFlags2::ALL_COMMANDS, pool, query as u32);
            }
        };
        let mut bound = None;
        let mut arguments = Vec::with_capacity(PUSH_CONSTANT_BYTES);
        stamp(0);
        for (index, step) in steps.iter().enumerate() {
            if step.barrier || timestamps.is_some() {
                barrier::order(driver, commands, barrier::COMPUTE, barrier::COMPUTE);
            }
            if bound.replace(step.kernel) != Some(step.kernel) {
                (driver.next.cmd_bind_pipeline)(
                    commands,
                    vk::PipelineBindPoint::COMPUTE,
                    self.pipelines[step.kernel].handle,
                );
            }
            step.encode_arguments(environment, &mut arguments);
            self.push(commands, &arguments);
            let [x, y, z] = step.groups;
            (driver.next.cmd_dispatch)(commands, x, y, z);
            stamp(index + 1);
        }
    }
}
