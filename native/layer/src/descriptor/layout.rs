//! Set layouts, pipeline layouts and pools.
//!
//! The layer uses both kinds of layout after the application may have destroyed them: set layouts for its kernels, and
//! pipeline layouts to restore bindings. So it owns them, and the driver's object lasts until the last such use.

use super::DescriptorDevice;
use super::driver_type;
use crate::driver::owned::{Creates, Owned};
use crate::error::Fallible;
use crate::ffi::chain::{self, Chain};
use crate::ffi::{self, vk};
use crate::kernels::{Interface, Set};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use vk::DescriptorType as Type;

#[derive(Hash)]
pub struct Binding {
    pub number: u32,
    /// As the application declared it.
    pub kind: Type,
    pub count: u32,
    stages: vk::ShaderStageFlags,
    flags: vk::DescriptorBindingFlags,
}

pub struct SetLayout {
    object: Arc<Owned<vk::DescriptorSetLayout>>,
    pub bindings: Vec<Binding>,
    pub dynamic_offsets: usize,
    /// Equal for identically defined layouts, and from run to run.
    fingerprint: u64,
    /// Whether it has immutable samplers or mutable descriptors, which the fingerprint leaves out.
    is_unique: bool,
}

impl SetLayout {
    pub fn has_bindings_of(&self, other: &Self) -> bool {
        let shape = |binding: &Binding| (binding.number, binding.kind, binding.count);
        self.fingerprint == other.fingerprint || self.bindings.iter().map(shape).eq(other.bindings.iter().map(shape))
    }
}

pub struct PipelineLayout {
    pub object: Owned<vk::PipelineLayout>,
    flags: vk::PipelineLayoutCreateFlags,
    sets: Vec<Option<Arc<SetLayout>>>,
    /// For each set, a fingerprint of all that decides compatibility for it.
    prefixes: Vec<u64>,
}

impl PipelineLayout {
    pub fn is_compatible(&self, other: &Self, set: u32) -> bool {
        self.prefixes.get(set as usize) == other.prefixes.get(set as usize)
    }

    /// How kernels that are created with `flags` meet these sets.
    pub fn interface(&self, flags: vk::PipelineCreateFlags) -> Interface {
        let describe = |set: &Arc<SetLayout>| Set {
            object: Some(set.object.clone()),
            fingerprint: set.fingerprint,
            is_unique: set.is_unique,
        };
        let sets = self.sets.iter().map(|set| set.as_ref().map(describe).unwrap_or_default()).collect();
        Interface { sets, layout_flags: self.flags, flags }
    }

    pub fn set(&self, set: u32) -> Option<&SetLayout> {
        self.sets.get(set as usize)?.as_deref()
    }
}

/// Calls `body` with a set layout as the driver must see it. Graphs run as compute shaders, so whatever a graph can
/// use becomes visible to that stage.
unsafe fn with_driver_info<R>(
    device: &DescriptorDevice,
    info: &vk::DescriptorSetLayoutCreateInfo,
    body: impl FnOnce(&vk::DescriptorSetLayoutCreateInfo) -> R,
) -> R {
    let mut bindings = ffi::slice(info.bindings, info.binding_count).to_vec();
    for binding in &mut bindings {
        let kind = binding.descriptor_type;
        let is_image = matches!(kind, Type::COMBINED_IMAGE_SAMPLER | Type::SAMPLED_IMAGE | Type::STORAGE_IMAGE);
        if kind == Type::TENSOR_ARM || is_image && device.requested.optical_flow {
            binding.stage_flags |= vk::ShaderStageFlags::COMPUTE;
        }
        binding.descriptor_type = driver_type(kind);
    }
    body(&vk::DescriptorSetLayoutCreateInfo { bindings: bindings.as_ptr(), ..*info })
}

pub unsafe fn create_set_layout(
    device: &DescriptorDevice,
    info: &vk::DescriptorSetLayoutCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: &mut vk::DescriptorSetLayout,
) -> Fallible {
    let object = Arc::new(with_driver_info(device, info, |info| info.create(&device.driver))?);
    let flags = chain::find::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>(info.next)
        .map_or(&[][..], |flags| ffi::slice(flags.binding_flags, flags.binding_count));
    let describe = |(index, binding): (usize, &vk::DescriptorSetLayoutBinding)| Binding {
        number: binding.binding,
        kind: binding.descriptor_type,
        count: binding.descriptor_count,
        stages: binding.stage_flags,
        flags: flags.get(index).copied().unwrap_or_default(),
    };
    let mut bindings: Vec<_> = ffi::slice(info.bindings, info.binding_count).iter().enumerate().map(describe).collect();
    bindings.sort_unstable_by_key(|binding| binding.number);
    let dynamic = bindings
        .iter()
        .filter(|binding| matches!(binding.kind, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC));
    let dynamic_offsets = dynamic.map(|binding| binding.count as usize).sum();
    let mut hasher = DefaultHasher::new();
    (info.flags, &bindings).hash(&mut hasher);
    let is_unique = ffi::slice(info.bindings, info.binding_count).iter().any(|binding| match binding.descriptor_type {
        Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER => !binding.immutable_samplers.is_null(),
        kind => kind == Type::MUTABLE_EXT,
    });
    *out = object.handle;
    device
        .set_layouts
        .insert(*out, SetLayout { object, bindings, dynamic_offsets, fingerprint: hasher.finish(), is_unique });
    Ok(())
}

pub fn destroy_set_layout(
    device: &DescriptorDevice,
    handle: vk::DescriptorSetLayout,
    _: *const vk::AllocationCallbacks,
) {
    device.set_layouts.remove(handle);
}

pub unsafe fn set_layout_support(
    device: &DescriptorDevice,
    info: &vk::DescriptorSetLayoutCreateInfo,
    out: *mut vk::DescriptorSetLayoutSupport,
) {
    with_driver_info(device, info, |info| (device.next.get_descriptor_set_layout_support)(device.handle, info, out));
}

pub unsafe fn create_pipeline_layout(
    device: &DescriptorDevice,
    info: &vk::PipelineLayoutCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: &mut vk::PipelineLayout,
) -> Fallible {
    let object = info.create(&device.driver)?;
    let handles = ffi::slice(info.set_layouts, info.set_layout_count);
    let sets: Vec<_> = handles.iter().map(|&handle| device.set_layouts.get(handle)).collect();
    let mut hasher = DefaultHasher::new();
    ffi::slice(info.push_constant_ranges, info.push_constant_range_count).hash(&mut hasher);
    let prefix = |set: &Option<Arc<SetLayout>>| {
        set.as_ref().map(|set| set.fingerprint).hash(&mut hasher);
        hasher.finish()
    };
    let prefixes = sets.iter().map(prefix).collect();
    *out = object.handle;
    device.pipeline_layouts.insert(*out, PipelineLayout { object, flags: info.flags, sets, prefixes });
    Ok(())
}

pub fn destroy_pipeline_layout(
    device: &DescriptorDevice,
    handle: vk::PipelineLayout,
    _: *const vk::AllocationCallbacks,
) {
    device.pipeline_layouts.remove(handle);
}

pub unsafe fn create_pool(
    device: &DescriptorDevice,
    info: &vk::DescriptorPoolCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::DescriptorPool,
) -> vk::Result {
    let rename = |size: &vk::DescriptorPoolSize| vk::DescriptorPoolSize { type_: driver_type(size.type_), ..*size };
    let sizes: Vec<_> = ffi::slice(info.pool_sizes, info.pool_size_count).iter().map(rename).collect();
    let mut chain = Chain::new(info.next);
    chain.remove::<vk::DataGraphProcessingEngineCreateInfoARM>();
    let info = vk::DescriptorPoolCreateInfo { next: chain.link(), pool_sizes: sizes.as_ptr(), ..*info };
    (device.next.create_descriptor_pool)(device.handle, &info, allocator, out)
}
