//! What the driver can do on one physical device.

use super::Instance;
use crate::error::{Check, Fallible};
use crate::ffi::{self, chain::Chain, vk};
use std::ptr;

pub const REQUIRED_VERSION: u32 = vk::make_version(1, 3, 0);

/// Kernels compute byte offsets in 32 bits.
const MAX_TENSOR_BYTES: u64 = i32::MAX as u64 - 15;

#[derive(Default)]
pub struct Capabilities {
    /// Whether the layer can serve this device at all. Without this, only the next three fields are filled.
    pub tensors: bool,
    pub properties: vk::PhysicalDeviceProperties,
    pub extensions: Vec<vk::ExtensionProperties>,
    pub families: Vec<vk::QueueFamilyProperties>,
    /// Whether the Graph layer is enabled too.
    pub graphs: bool,
    pub memory: vk::PhysicalDeviceMemoryProperties,

    pub features: vk::PhysicalDeviceFeatures,
    pub features11: vk::PhysicalDeviceVulkan11Features,
    pub features12: vk::PhysicalDeviceVulkan12Features,
    pub features13: vk::PhysicalDeviceVulkan13Features,
    pub matrix_features: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR,
    pub matrix2_features: vk::PhysicalDeviceCooperativeMatrix2FeaturesNV,
    pub bfloat16_features: vk::PhysicalDeviceShaderBfloat16FeaturesKHR,
    pub descriptor_buffer_features: vk::PhysicalDeviceDescriptorBufferFeaturesEXT,
    pub linear_attachment_features: vk::PhysicalDeviceLinearColorAttachmentFeaturesNV,

    pub properties11: vk::PhysicalDeviceVulkan11Properties,
    pub properties12: vk::PhysicalDeviceVulkan12Properties,
    pub properties13: vk::PhysicalDeviceVulkan13Properties,
    pub matrix_properties: vk::PhysicalDeviceCooperativeMatrixPropertiesKHR,
    pub matrix2_properties: vk::PhysicalDeviceCooperativeMatrix2PropertiesNV,
    pub descriptor_buffer_properties: vk::PhysicalDeviceDescriptorBufferPropertiesEXT,
    pub nvidia_cores: vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV,
    pub amd_cores: vk::PhysicalDeviceShaderCorePropertiesAMD,
    pub amd_active_cores: vk::PhysicalDeviceShaderCoreProperties2AMD,
    pub arm_cores: vk::PhysicalDeviceShaderCoreBuiltinsPropertiesARM,
}

/// Runs one query for several of `$capabilities`' structures, leaving out those whose extension the driver lacks.
macro_rules! query {
    ($capabilities:ident, $head:ident, $call:expr, [$($field:ident $(if $extension:literal)?),* $(,)?]) => {
        let mut chain = Chain::new(ptr::null());
        $(if true $(&& $capabilities.has($extension))? {
            add(&mut chain, &$capabilities.$field);
        })*
        $head.next = chain.link().cast_mut();
        $call(&mut $head);
        $(if let Some(found) = ffi::chain::find($head.next) {
            $capabilities.$field = *found;
            $capabilities.$field.next = ptr::null_mut();
        })*
    };
}

unsafe fn add<T: Default>(chain: &mut Chain, _: &T) {
    chain.edit_or_add::<T>();
}

impl Capabilities {
    pub unsafe fn query(instance: &Instance, physical: vk::PhysicalDevice, graph_layer: bool) -> Fallible<Self> {
        let next = &instance.next;
        let mut this = Self::default();
        (next.get_properties)(physical, &mut this.properties);
        match ffi::ask(|count, out| (next.enumerate_extensions)(physical, ptr::null(), count, out)) {
            Ok(extensions) => this.extensions = extensions,
            Err(code) => code.check("listing its extensions")?,
        }
        let families = ffi::ask(|count, out| {
            (next.get_queue_families)(physical, count, out);
            vk::Result::SUCCESS
        });
        this.families = families.unwrap_or_default();
        if this.properties.api_version < REQUIRED_VERSION {
            return Ok(this);
        }
        (next.get_memory_properties)(physical, &mut this.memory);

        let mut features = vk::PhysicalDeviceFeatures2::default();
        query!(
            this,
            features,
            |out| (next.get_features2)(physical, out),
            [
                features11,
                features12,
                features13,
                matrix_features if "VK_KHR_cooperative_matrix",
                matrix2_features if "VK_NV_cooperative_matrix2",
                bfloat16_features if "VK_KHR_shader_bfloat16",
                descriptor_buffer_features if "VK_EXT_descriptor_buffer",
                linear_attachment_features if "VK_NV_linear_color_attachment",
            ]
        );
        this.features = features.features;

        let mut properties = vk::PhysicalDeviceProperties2::default();
        query!(
            this,
            properties,
            |out| (next.get_properties2)(physical, out),
            [
                properties11,
                properties12,
                properties13,
                matrix_properties if "VK_KHR_cooperative_matrix",
                matrix2_properties if "VK_NV_cooperative_matrix2",
                descriptor_buffer_properties if "VK_EXT_descriptor_buffer",
                nvidia_cores if "VK_NV_shader_sm_builtins",
                amd_cores if "VK_AMD_shader_core_properties",
                amd_active_cores if "VK_AMD_shader_core_properties2",
                arm_cores if "VK_ARM_shader_core_builtins",
            ]
        );
        this.tensors = this.features12.buffer_device_address == vk::TRUE;
        this.graphs = this.tensors && graph_layer;
        Ok(this)
    }

    /// Whether the driver itself has an extension.
    pub fn has(&self, extension: &str) -> bool {
        self.extensions.iter().any(|known| known.extension_name.as_cstr().to_bytes() == extension.as_bytes())
    }

    pub fn computes_on(&self, family: u32) -> bool {
        self.families.get(family as usize).is_some_and(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE))
    }

    pub fn max_buffer_bytes(&self) -> u64 {
        self.properties11.max_memory_allocation_size.min(self.properties13.max_buffer_size)
    }

    /// Whether the host can map all of the device's own memory, as on CPUs, integrated GPUs and with a resizable BAR.
    pub fn maps_own_memory(&self) -> bool {
        use vk::MemoryPropertyFlags as Memory;
        let types = &self.memory.memory_types[..self.memory.memory_type_count as usize];
        let heap_with =
            |flags| types.iter().find(|kind| kind.property_flags.contains(flags)).map(|kind| kind.heap_index);
        heap_with(Memory::DEVICE_LOCAL)
            == heap_with(Memory::DEVICE_LOCAL | Memory::HOST_VISIBLE | Memory::HOST_COHERENT)
    }

    /// Whether tensors see their images' bytes only in memory for capture and replay: see `tensor/compression.rs`.
    pub fn aliases_in_replayable_memory(&self) -> bool {
        self.properties12.driver_id == vk::DriverId::NVIDIA_PROPRIETARY
            && self.features12.buffer_device_address_capture_replay == vk::TRUE
    }

    pub fn max_tensor_bytes(&self) -> u64 {
        self.max_buffer_bytes().min(MAX_TENSOR_BYTES)
    }

    /// A tensor's descriptor is a storage buffer's, so it has one size only if robustness does not change that.
    pub fn tensor_descriptor_buffers(&self) -> bool {
        let sizes = &self.descriptor_buffer_properties;
        self.descriptor_buffer_features.descriptor_buffer == vk::TRUE
            && sizes.storage_buffer_descriptor_size == sizes.robust_storage_buffer_descriptor_size
    }

    pub fn has_matrices(&self) -> bool {
        self.matrix_features.cooperative_matrix == vk::TRUE
            && self.features12.vulkan_memory_model == vk::TRUE
            && self.matrix_properties.cooperative_matrix_supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
    }

    /// Whether the driver has all that kernels use of `VK_NV_cooperative_matrix2`. Mesa's have only a part.
    pub fn has_workgroup_matrices(&self) -> bool {
        let features = &self.matrix2_features;
        let needed = [
            features.cooperative_matrix_workgroup_scope,
            features.cooperative_matrix_flexible_dimensions,
            features.cooperative_matrix_tensor_addressing,
            features.cooperative_matrix_per_element_operations,
        ];
        self.has_matrices() && !needed.contains(&vk::FALSE)
    }

    /// Whether a compute pipeline can name its subgroup size.
    pub fn chooses_subgroup_size(&self) -> bool {
        self.features13.subgroup_size_control == vk::TRUE
            && self.properties13.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE)
    }
}
