//! Vulkan's types: those of `vulkanalia-sys`, and the newer ones that it lacks (TOSA properties and optical flow).
#![allow(non_camel_case_types, reason = "command types keep the registry's names")]

use std::ffi::c_void;
pub use vulkanalia_sys::layer::*;
pub use vulkanalia_sys::*;

// The crate declares the 64-bit flags of tensors and sessions with 32 bits, which padding hides only on these hosts.
const _: () = assert!(cfg!(all(target_pointer_width = "64", target_endian = "little")));

/// The first enumerant of each extension.
const TOSA: i32 = 1_000_508_000;
const FLOW: i32 = 1_000_631_000;

pub const SPIRV_MAGIC: u32 = 0x0723_0203;

pub const OPERATION_TYPE_OPTICAL_FLOW: PhysicalDeviceDataGraphOperationTypeARM =
    PhysicalDeviceDataGraphOperationTypeARM::from_raw(FLOW);
pub const NODE_TYPE_OPTICAL_FLOW: i32 = FLOW;
pub const BIND_POINT_OPTICAL_FLOW_CACHE: DataGraphPipelineSessionBindPointARM =
    DataGraphPipelineSessionBindPointARM::from_raw(FLOW + 1);
pub const SESSION_CREATE_OPTICAL_FLOW_CACHE: u32 = 2;
pub const OPTICAL_FLOW_EXECUTE_DISABLE_TEMPORAL_HINTS: u32 = 1;
pub const TOSA_QUALITY_ACCELERATED: u32 = 1;
pub const TOSA_QUALITY_CONFORMANT: u32 = 2;
pub const TOSA_LEVEL_8K: i32 = 1;

macro_rules! structures {
    ($($name:ident = $kind:expr, { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name {
            pub s_type: StructureType,
            pub next: *mut c_void,
            $(pub $field: $type),*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { s_type: StructureType::from_raw($kind), ..unsafe { std::mem::zeroed() } }
            }
        }
    )*};
}

structures! {
    QueueFamilyDataGraphTOSAPropertiesARM = TOSA, {
        profile_count: u32,
        profiles: *const DataGraphTOSANameQualityARM,
        extension_count: u32,
        extensions: *const DataGraphTOSANameQualityARM,
        level: i32,
    }
    PhysicalDeviceDataGraphOpticalFlowFeaturesARM = FLOW, { data_graph_optical_flow: Bool32 }
    QueueFamilyDataGraphOpticalFlowPropertiesARM = FLOW + 1, {
        supported_output_grid_sizes: u32,
        supported_hint_grid_sizes: u32,
        hint_supported: Bool32,
        cost_supported: Bool32,
        min_width: u32,
        min_height: u32,
        max_width: u32,
        max_height: u32,
    }
    DataGraphPipelineOpticalFlowCreateInfoARM = FLOW + 2, {
        width: u32,
        height: u32,
        image_format: Format,
        flow_vector_format: Format,
        cost_format: Format,
        output_grid_size: u32,
        hint_grid_size: u32,
        performance_level: i32,
        flags: u32,
    }
    DataGraphOpticalFlowImageFormatInfoARM = FLOW + 3, { usage: u32 }
    DataGraphOpticalFlowImageFormatPropertiesARM = FLOW + 4, { format: Format }
    DataGraphPipelineOpticalFlowDispatchInfoARM = FLOW + 5, { flags: u32, mean_flow_l1_norm_hint: u32 }
    DataGraphPipelineSingleNodeCreateInfoARM = FLOW + 7, {
        node_type: i32,
        connection_count: u32,
        connections: *const DataGraphPipelineSingleNodeConnectionARM,
    }
    DataGraphPipelineSingleNodeConnectionARM = FLOW + 8, { set: u32, binding: u32, connection: i32 }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct DataGraphTOSANameQualityARM {
    pub name: StringArray<128>,
    pub quality_flags: u32,
}

pub type PFN_vkGetPhysicalDeviceQueueFamilyDataGraphEngineOperationPropertiesARM = unsafe extern "system" fn(
    PhysicalDevice,
    u32,
    *const QueueFamilyDataGraphPropertiesARM,
    *mut BaseOutStructure,
) -> Result;

pub type PFN_vkGetPhysicalDeviceQueueFamilyDataGraphOpticalFlowImageFormatsARM = unsafe extern "system" fn(
    PhysicalDevice,
    u32,
    *const QueueFamilyDataGraphPropertiesARM,
    *const DataGraphOpticalFlowImageFormatInfoARM,
    *mut u32,
    *mut DataGraphOpticalFlowImageFormatPropertiesARM,
) -> Result;
