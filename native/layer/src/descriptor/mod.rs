//! Descriptors. To the driver, a tensor's descriptor is a storage buffer, so arrays, copies, pools and
//! update-after-bind need nothing more than that renaming.

pub mod layout;
pub mod template;
pub mod write;

use crate::device::extends;
use crate::ffi::vk::{self, DescriptorType, PipelineBindPoint as Point};
use crate::{shader::ShaderDevice, table::Table};

extends! {
    DescriptorDevice(ShaderDevice) {
        set_layouts: Table<vk::DescriptorSetLayout, layout::SetLayout>,
        pub pipeline_layouts: Table<vk::PipelineLayout, layout::PipelineLayout>,
        pub templates: Table<vk::DescriptorUpdateTemplate, template::Template>,
    }
}

pub fn driver_point(point: Point) -> Point {
    if point == Point::DATA_GRAPH_ARM { Point::COMPUTE } else { point }
}

fn driver_type(kind: DescriptorType) -> DescriptorType {
    if kind == DescriptorType::TENSOR_ARM { DescriptorType::STORAGE_BUFFER } else { kind }
}
