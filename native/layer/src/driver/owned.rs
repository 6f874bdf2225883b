//! Driver objects that the layer creates for itself. Each is destroyed when dropped, so no failure leaks one.

use super::Driver;
use crate::error::{Check, Fallible};
use crate::ffi::vk::{self, Handle};
use std::ptr;
use std::sync::Arc;

pub trait Resource: Handle {
    unsafe fn destroy(self, driver: &Driver);
}

pub struct Owned<H: Resource> {
    pub handle: H,
    pub driver: Arc<Driver>,
}

impl<H: Resource> Drop for Owned<H> {
    fn drop(&mut self) {
        unsafe { self.handle.destroy(&self.driver) }
    }
}

/// A `Vk…CreateInfo`.
pub trait Creates {
    type Handle: Resource;

    unsafe fn create(&self, driver: &Arc<Driver>) -> Fallible<Owned<Self::Handle>>;
}

macro_rules! resources {
    ($($handle:ident: $destroy:ident $(, $info:ident, $create:ident, $doing:literal)?;)*) => {$(
        impl Resource for vk::$handle {
            unsafe fn destroy(self, driver: &Driver) {
                (driver.next.$destroy)(driver.handle, self, ptr::null());
            }
        }

        $(impl Creates for vk::$info {
            type Handle = vk::$handle;

            unsafe fn create(&self, driver: &Arc<Driver>) -> Fallible<Owned<vk::$handle>> {
                let mut handle = vk::$handle::null();
                (driver.next.$create)(driver.handle, self, ptr::null(), &mut handle).check($doing)?;
                Ok(Owned { handle, driver: driver.clone() })
            }
        })?
    )*};
}

resources! {
    Buffer: destroy_buffer, BufferCreateInfo, create_buffer, "creating a buffer";
    DeviceMemory: free_memory, MemoryAllocateInfo, allocate_memory, "allocating memory";
    Image: destroy_image, ImageCreateInfo, create_image, "creating an image";
    ShaderModule: destroy_shader_module, ShaderModuleCreateInfo, create_shader_module, "creating a shader module";
    DescriptorSetLayout: destroy_descriptor_set_layout,
        DescriptorSetLayoutCreateInfo, create_descriptor_set_layout, "creating a set layout";
    PipelineLayout: destroy_pipeline_layout,
        PipelineLayoutCreateInfo, create_pipeline_layout, "creating a pipeline layout";
    PipelineCache: destroy_pipeline_cache, PipelineCacheCreateInfo, create_pipeline_cache, "creating a pipeline cache";
    Pipeline: destroy_pipeline;
    CommandPool: destroy_command_pool, CommandPoolCreateInfo, create_command_pool, "creating a command pool";
    Semaphore: destroy_semaphore, SemaphoreCreateInfo, create_semaphore, "creating a semaphore";
    Event: destroy_event, EventCreateInfo, create_event, "creating an event";
    QueryPool: destroy_query_pool, QueryPoolCreateInfo, create_query_pool, "creating a query pool";
}

pub fn module_info(code: &[u32]) -> vk::ShaderModuleCreateInfo {
    vk::ShaderModuleCreateInfo { code_size: size_of_val(code), code: code.as_ptr(), ..Default::default() }
}
