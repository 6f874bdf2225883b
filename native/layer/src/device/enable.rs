//! The `VkDeviceCreateInfo` that the driver gets: without the layer's extensions, and with all that kernels can use.

use crate::driver::Capabilities;
use crate::error::{Error, Fallible};
use crate::extensions::{self, MAINTENANCE5, REPLICATED_COMPOSITES, Requested};
use crate::ffi::{self, chain::Chain, vk};
use std::ffi::{CStr, c_char};
use std::ptr;

pub struct DriverRequest {
    original: vk::DeviceCreateInfo,
    chain: Chain,
    extensions: Vec<*const c_char>,
    /// `pEnabledFeatures`, which must be null if the chain has `VkPhysicalDeviceFeatures2`.
    features: Option<vk::PhysicalDeviceFeatures>,
}

/// Turns features on where the driver has them. A promoted feature goes into its version's structure if the
/// application chains that, since the two must not both appear.
macro_rules! enable {
    ($this:ident, $supported:expr, $($version:ident |)? [$own:ident]: $($field:ident),+) => {
        enable!(@fields $this, $supported, ($($version)?), $own: $($field),+)
    };
    (@fields $this:ident, $supported:expr, $version:tt, $own:ident: $($field:ident),+) => {
        $(if $supported.$field == vk::TRUE {
            enable!(@field $this, $version, $own, $field);
        })+
    };
    (@field $this:ident, ($version:ident), $own:ident, $field:ident) => {
        match $this.chain.edit::<vk::$version>() {
            Some(features) => features.$field = vk::TRUE,
            None => enable!(@field $this, (), $own, $field),
        }
    };
    (@field $this:ident, (), $own:ident, $field:ident) => {
        $this.chain.edit_or_add::<vk::$own>().$field = vk::TRUE
    };
}

fn as_flags(features: &mut vk::PhysicalDeviceFeatures) -> &mut [vk::Bool32] {
    unsafe { ffi::slice_mut(ptr::from_mut(features).cast(), size_of::<vk::PhysicalDeviceFeatures>() / 4) }
}

/// Whether the application captures or replays descriptors, and the driver can do that for the layer's records.
pub unsafe fn replays_addresses(info: &vk::DeviceCreateInfo, driver: &Capabilities) -> bool {
    driver.features12.buffer_device_address_capture_replay == vk::TRUE
        && ffi::chain::find::<vk::PhysicalDeviceDescriptorBufferFeaturesEXT>(info.next)
            .is_some_and(|features| features.descriptor_buffer_capture_replay == vk::TRUE)
}

impl DriverRequest {
    pub unsafe fn new(info: &vk::DeviceCreateInfo, driver: &Capabilities, requested: Requested) -> Fallible<Self> {
        let mut extensions = ffi::slice(info.enabled_extension_names, info.enabled_extension_count).to_vec();
        extensions.retain(|&name| !extensions::is_added(driver, &ffi::text(name)));
        let features = info.enabled_features.as_ref().copied();
        let mut this = Self { original: *info, chain: Chain::new(info.next), extensions, features };
        this.remove_own_features(driver)?;
        if requested.machine_learning() {
            this.enable_core_features(driver);
            this.enable_promoted_features(driver);
            // Images that alias tensors are linear, and NVIDIA renders to those only on request.
            this.enable_extension(driver, c"VK_NV_linear_color_attachment");
            enable!(this, driver.linear_attachment_features, [PhysicalDeviceLinearColorAttachmentFeaturesNV]:
                linear_color_attachment);
            // Portability drivers require this of every device.
            this.enable_extension(driver, c"VK_KHR_portability_subset");
        }
        if requested.graphs && driver.has_matrices() {
            this.enable_matrices(driver);
        }
        Ok(this)
    }

    /// Valid while `self` lives and stays in place.
    pub unsafe fn info(&mut self) -> vk::DeviceCreateInfo {
        vk::DeviceCreateInfo {
            next: self.chain.link(),
            enabled_extension_count: self.extensions.len() as u32,
            enabled_extension_names: self.extensions.as_ptr(),
            enabled_features: self.features.as_ref().map_or(ptr::null(), ptr::from_ref),
            ..self.original
        }
    }

    unsafe fn remove_own_features(&mut self, driver: &Capabilities) -> Fallible {
        let chain = &mut self.chain;
        chain.remove::<vk::PhysicalDeviceTensorFeaturesARM>();
        let buffers =
            chain.remove::<vk::PhysicalDeviceDescriptorBufferTensorFeaturesARM>().copied().unwrap_or_default();
        let graphs = chain.remove::<vk::PhysicalDeviceDataGraphFeaturesARM>().copied().unwrap_or_default();
        chain.remove::<vk::PhysicalDeviceDataGraphOpticalFlowFeaturesARM>();
        if extensions::is_added(driver, MAINTENANCE5) {
            chain.remove::<vk::PhysicalDeviceMaintenance5Features>();
        }
        if extensions::is_added(driver, REPLICATED_COMPOSITES) {
            chain.remove::<vk::PhysicalDeviceShaderReplicatedCompositesFeaturesEXT>();
        }
        let in_buffers = buffers.descriptor_buffer_tensor_descriptors | graphs.data_graph_descriptor_buffer;
        if in_buffers == vk::TRUE && !driver.tensor_descriptor_buffers() {
            let message = "this driver cannot keep tensors in descriptor buffers";
            return Err(Error::new(vk::Result::ERROR_FEATURE_NOT_PRESENT, message));
        }
        Ok(())
    }

    unsafe fn enable_extension(&mut self, driver: &Capabilities, extension: &'static CStr) {
        let is_enabled = self.extensions.iter().any(|&name| CStr::from_ptr(name) == extension);
        if !is_enabled && driver.has(&extension.to_string_lossy()) {
            self.extensions.push(extension.as_ptr());
        }
    }

    unsafe fn enable_core_features(&mut self, driver: &Capabilities) {
        let supported = &driver.features;
        let mut wanted = vk::PhysicalDeviceFeatures {
            shader_int16: supported.shader_int16,
            shader_int64: supported.shader_int64,
            shader_storage_buffer_array_dynamic_indexing: supported.shader_storage_buffer_array_dynamic_indexing,
            shader_storage_image_extended_formats: supported.shader_storage_image_extended_formats,
            shader_storage_image_read_without_format: supported.shader_storage_image_read_without_format,
            shader_storage_image_write_without_format: supported.shader_storage_image_write_without_format,
            fragment_stores_and_atomics: supported.fragment_stores_and_atomics,
            vertex_pipeline_stores_and_atomics: supported.vertex_pipeline_stores_and_atomics,
            ..Default::default()
        };
        let merge = |target: &mut vk::PhysicalDeviceFeatures, source: &mut vk::PhysicalDeviceFeatures| {
            as_flags(target).iter_mut().zip(as_flags(source)).for_each(|(target, source)| *target |= *source);
        };
        merge(&mut wanted, &mut self.features.take().unwrap_or_default());
        match self.chain.edit::<vk::PhysicalDeviceFeatures2>() {
            Some(chained) => merge(&mut chained.features, &mut wanted),
            None => self.features = Some(wanted),
        }
    }

    unsafe fn enable_promoted_features(&mut self, driver: &Capabilities) {
        let (v11, v12, v13) = (&driver.features11, &driver.features12, &driver.features13);
        enable!(self, v11, PhysicalDeviceVulkan11Features | [PhysicalDevice16BitStorageFeatures]:
            storage_buffer_16bit_access);
        enable!(self, v12, PhysicalDeviceVulkan12Features | [PhysicalDevice8BitStorageFeatures]:
            storage_buffer_8bit_access);
        enable!(self, v12, PhysicalDeviceVulkan12Features | [PhysicalDeviceShaderFloat16Int8Features]:
            shader_float16, shader_int8);
        enable!(self, v12, PhysicalDeviceVulkan12Features | [PhysicalDeviceBufferDeviceAddressFeatures]:
            buffer_device_address);
        enable!(self, v12, PhysicalDeviceVulkan12Features | [PhysicalDeviceVulkanMemoryModelFeatures]:
            vulkan_memory_model, vulkan_memory_model_device_scope);
        enable!(self, v12, PhysicalDeviceVulkan12Features | [PhysicalDeviceScalarBlockLayoutFeatures]:
            scalar_block_layout);
        enable!(self, v12, PhysicalDeviceVulkan12Features | [PhysicalDeviceShaderSubgroupExtendedTypesFeatures]:
            shader_subgroup_extended_types);
        enable!(self, v12, PhysicalDeviceVulkan12Features | [PhysicalDeviceDescriptorIndexingFeatures]:
            shader_storage_buffer_array_non_uniform_indexing, descriptor_binding_storage_buffer_update_after_bind,
            runtime_descriptor_array);
        enable!(self, v12, PhysicalDeviceVulkan12Features | [PhysicalDeviceTimelineSemaphoreFeatures]:
            timeline_semaphore);
        enable!(self, v12, PhysicalDeviceVulkan12Features | [PhysicalDeviceHostQueryResetFeatures]: host_query_reset);
        enable!(self, v13, PhysicalDeviceVulkan13Features | [PhysicalDeviceSynchronization2Features]: synchronization2);
        enable!(self, v13, PhysicalDeviceVulkan13Features | [PhysicalDeviceMaintenance4Features]: maintenance4);
        enable!(self, v13, PhysicalDeviceVulkan13Features | [PhysicalDeviceSubgroupSizeControlFeatures]:
            subgroup_size_control, compute_full_subgroups);
        enable!(self, v13, PhysicalDeviceVulkan13Features | [PhysicalDeviceShaderIntegerDotProductFeatures]:
            shader_integer_dot_product);
        if replays_addresses(&self.original, driver) || driver.aliases_in_replayable_memory() {
            enable!(self, v12, PhysicalDeviceVulkan12Features | [PhysicalDeviceBufferDeviceAddressFeatures]:
                buffer_device_address_capture_replay);
        }
    }

    unsafe fn enable_matrices(&mut self, driver: &Capabilities) {
        self.enable_extension(driver, c"VK_KHR_cooperative_matrix");
        self.enable_extension(driver, c"VK_KHR_shader_bfloat16");
        enable!(self, driver.matrix_features, [PhysicalDeviceCooperativeMatrixFeaturesKHR]: cooperative_matrix);
        // Flexible dimensions change which shapes are valid, so the extension stays off unless kernels can use it.
        if driver.has_workgroup_matrices() {
            self.enable_extension(driver, c"VK_NV_cooperative_matrix2");
            enable!(self, driver.matrix2_features, [PhysicalDeviceCooperativeMatrix2FeaturesNV]:
                cooperative_matrix_workgroup_scope, cooperative_matrix_flexible_dimensions,
                cooperative_matrix_reductions, cooperative_matrix_conversions,
                cooperative_matrix_per_element_operations, cooperative_matrix_tensor_addressing,
                cooperative_matrix_block_loads);
        }
        enable!(self, driver.bfloat16_features, [PhysicalDeviceShaderBfloat16FeaturesKHR]:
            shader_b_float16_type, shader_b_float16_cooperative_matrix);
    }
}
