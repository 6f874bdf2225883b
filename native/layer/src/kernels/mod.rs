//! Plans' kernels as driver pipelines. A device has one pipeline for each kernel and layout, however many plans use it.

mod build;
mod launch;

pub use build::{KERNELS_FINISHED, KERNELS_QUEUED, build_all};
pub use launch::{Launch, record};

use crate::cache::{Entry, Key, KeyBuilder, application::CacheDevice};
use crate::compiler::Compiled;
use crate::compiler::plan::{PUSH_CONSTANT_BYTES, Plan};
use crate::device::extends;
use crate::driver::owned::{Creates, Owned};
use crate::error::Fallible;
use crate::ffi::{self, vk};
use crate::table::{SharedTable, lock};
use std::sync::{Arc, Mutex, OnceLock};

/// An empty compute shader. It gives graphs' modules and pipelines real handles, which commands for any object take.
#[rustfmt::skip]
pub const PLACEHOLDER: [u32; 35] = [
    vk::SPIRV_MAGIC, 0x1_0000, 0, 5, 0,
    0x2_0011, 1,                     // OpCapability Shader
    0x3_000e, 0, 1,                  // OpMemoryModel Logical GLSL450
    0x5_000f, 5, 1, 0x6e69_616d, 0,  // OpEntryPoint GLCompute %1 "main"
    0x6_0010, 1, 17, 1, 1, 1,        // OpExecutionMode %1 LocalSize 1 1 1
    0x2_0013, 2,                     // %2 = OpTypeVoid
    0x3_0021, 3, 2,                  // %3 = OpTypeFunction %2
    0x5_0036, 2, 1, 0, 3,            // %1 = OpFunction %2 None %3
    0x2_00f8, 4,                     // %4 = OpLabel
    0x1_00fd,                        // OpReturn
    0x1_0038,                        // OpFunctionEnd
];

extends! {
    KernelDevice(CacheDevice) {
        layouts: Mutex<SharedTable<Key, Layout>>,
        /// By the address of the layout, which a kernel keeps alive, and by the code.
        kernels: Mutex<SharedTable<(usize, Key), Kernel>>,
    }
}

/// One of the application's set layouts.
#[derive(Clone, Default)]
pub struct Set {
    pub object: Option<Arc<Owned<vk::DescriptorSetLayout>>>,
    /// Equal for identically defined layouts, and from run to run.
    pub fingerprint: u64,
    /// Whether the fingerprint leaves something out, so that only this very object will do.
    pub is_unique: bool,
}

/// How kernels meet the application's descriptors.
#[derive(Clone, Default)]
pub struct Interface {
    pub sets: Vec<Set>,
    pub layout_flags: vk::PipelineLayoutCreateFlags,
    pub flags: vk::PipelineCreateFlags,
}

/// The application's set layouts, and the kernels' own push constants.
pub struct Layout {
    pub object: Owned<vk::PipelineLayout>,
    interface: Interface,
    /// Equal from run to run.
    fingerprint: Key,
}

struct Built {
    pipeline: Owned<vk::Pipeline>,
    /// What the driver gave to be cached, for the application's caches that later pipelines come with.
    binary: Option<Entry>,
}

pub struct Kernel {
    layout: Arc<Layout>,
    name: String,
    /// Of the code and the subgroup size.
    key: Key,
    subgroup_size: Option<u32>,
    /// The SPIR-V, until it is built. Whoever builds holds the lock.
    code: Mutex<Vec<u32>>,
    code_bytes: usize,
    built: OnceLock<Built>,
}

impl Kernel {
    fn new(layout: &Arc<Layout>, name: &str, key: Key, code: &[u8], subgroup_size: Option<u32>) -> Self {
        let (code_bytes, code) = (code.len(), Mutex::new(ffi::words_of(code)));
        Self { layout: layout.clone(), name: name.into(), key, subgroup_size, code, code_bytes, built: OnceLock::new() }
    }

    /// A kernel that is never run or shared, so that its handle can stand for something else.
    pub fn placeholder(layout: &Arc<Layout>) -> Arc<Self> {
        let code = ffi::bytes_of(&PLACEHOLDER);
        Arc::new(Self::new(layout, "placeholder", key_of(code, None), code, None))
    }

    pub fn handle(&self) -> vk::Pipeline {
        self.built.get().expect("a kernel is built before it is used").pipeline.handle
    }
}

fn key_of(code: &[u8], subgroup_size: Option<u32>) -> Key {
    KeyBuilder::new("kernel").with(code).with(subgroup_size.unwrap_or(0).to_le_bytes()).finish()
}

/// A plan's kernels, which are not yet tied to a layout.
pub struct Sources<'a> {
    plan: &'a Plan,
    blobs: &'a [Vec<u8>],
    pub keys: Vec<Key>,
}

impl<'a> Sources<'a> {
    pub fn of(plan: &'a Plan, compiled: &'a Compiled) -> Self {
        let blobs = compiled.blobs();
        let keys = plan.kernels.iter().map(|kernel| key_of(&blobs[kernel.blob], kernel.subgroup_size)).collect();
        Self { plan, blobs, keys }
    }
}

impl KernelDevice {
    pub unsafe fn kernel_layout(&self, interface: &Interface) -> Fallible<Arc<Layout>> {
        let flags = [interface.layout_flags.bits(), interface.flags.bits()];
        let start = KeyBuilder::new("layout").with(ffi::bytes_of(&flags));
        let stable = interface.sets.iter().fold(start, |key, set| key.with(set.fingerprint.to_le_bytes()));
        let objects = interface.sets.iter().map(|set| set.object.as_ref().filter(|_| set.is_unique));
        let addresses = objects.map(|object| object.map_or(0, |object| Arc::as_ptr(object).addr()).to_le_bytes());
        let key = addresses.fold(stable.clone(), KeyBuilder::with).finish();

        let mut layouts = lock(&self.layouts);
        if let Some(layout) = layouts.get(&key) {
            return Ok(layout);
        }
        let handle_of = |set: &Set| set.object.as_ref().map(|object| object.handle).unwrap_or_default();
        let handles: Vec<_> = interface.sets.iter().map(handle_of).collect();
        let push = vk::PushConstantRange {
            stage_flags: vk::ShaderStageFlags::COMPUTE,
            offset: 0,
            size: PUSH_CONSTANT_BYTES as u32,
        };
        let info = vk::PipelineLayoutCreateInfo {
            flags: interface.layout_flags,
            set_layout_count: handles.len() as u32,
            set_layouts: handles.as_ptr(),
            push_constant_range_count: 1,
            push_constant_ranges: &push,
            ..Default::default()
        };
        let object = info.create(&self.driver)?;
        Ok(layouts.insert(key, Layout { object, interface: interface.clone(), fingerprint: stable.finish() }))
    }

    /// The device's one copy of a kernel, which may still need `build_all`.
    pub fn kernel(&self, layout: &Arc<Layout>, sources: &Sources, index: usize) -> Arc<Kernel> {
        let (source, key) = (&sources.plan.kernels[index], (Arc::as_ptr(layout).addr(), sources.keys[index]));
        let mut kernels = lock(&self.kernels);
        kernels.get(&key).unwrap_or_else(|| {
            kernels.insert(
                key,
                Kernel::new(layout, &source.name, key.1, &sources.blobs[source.blob], source.subgroup_size),
            )
        })
    }

    pub fn forget_unused_kernels(&self) {
        lock(&self.kernels).forget_unused();
        lock(&self.layouts).forget_unused();
    }
}
