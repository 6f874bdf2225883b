//! Descriptors. To the driver, a tensor's descriptor is a storage buffer, so arrays, copies, pools and
//! update-after-bind need nothing more than that renaming.

pub mod layout;
pub mod template;
pub mod write;

use crate::ffi::vk::DescriptorType;

fn driver_type(kind: DescriptorType) -> DescriptorType {
    if kind == DescriptorType::TENSOR_ARM { DescriptorType::STORAGE_BUFFER } else { kind }
}
