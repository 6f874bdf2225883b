//! The commands of one run, with every argument worked out. Recording them allocates nothing.

use crate::device::Device;
use scoria_common::vk::{self, AccessFlags2 as Access, PipelineStageFlags2 as Stages};
use std::ptr;

const READ_WRITE: Access = Access::MEMORY_READ.union(Access::MEMORY_WRITE);

pub struct Bind {
    pub pipeline: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub sets: Vec<vk::DescriptorSet>,
}

pub enum Command {
    Shader {
        bind: Bind,
        push_constants: Vec<u8>,
        groups: [u32; 3],
    },
    Graph {
        bind: Bind,
        session: vk::DataGraphPipelineSessionARM,
    },
    /// Covers all memory: drivers flush whole caches anyway, and one barrier then serves every alias.
    Barrier {
        reaches_host: bool,
    },
    Layouts(Vec<vk::ImageMemoryBarrier2>),
    Copy {
        from: vk::Buffer,
        to: vk::Buffer,
        size: u64,
    },
    ToImage {
        buffer: vk::Buffer,
        image: vk::Image,
        region: vk::BufferImageCopy,
    },
    FromImage {
        buffer: vk::Buffer,
        image: vk::Image,
        region: vk::BufferImageCopy,
    },
}

pub fn layout_change(
    image: vk::Image,
    subresource_range: vk::ImageSubresourceRange,
    (old_layout, new_layout): (vk::ImageLayout, vk::ImageLayout),
) -> vk::ImageMemoryBarrier2 {
    vk::ImageMemoryBarrier2 {
        src_stage_mask: Stages::ALL_COMMANDS,
        src_access_mask: Access::MEMORY_WRITE,
        dst_stage_mask: Stages::ALL_COMMANDS,
        dst_access_mask: READ_WRITE,
        old_layout,
        new_layout,
        src_queue_family_index: vk::QUEUE_FAMILY_IGNORED,
        dst_queue_family_index: vk::QUEUE_FAMILY_IGNORED,
        image,
        subresource_range,
        ..Default::default()
    }
}

impl Bind {
    unsafe fn record(&self, device: &Device, target: vk::CommandBuffer, point: vk::PipelineBindPoint) {
        (device.vk.cmd_bind_pipeline)(target, point, self.pipeline);
        if !self.sets.is_empty() {
            let (count, sets) = (self.sets.len() as u32, self.sets.as_ptr());
            (device.vk.cmd_bind_descriptor_sets)(target, point, self.layout, 0, count, sets, 0, ptr::null());
        }
    }
}

impl Command {
    pub unsafe fn record(&self, device: &Device, target: vk::CommandBuffer) {
        let (commands, general) = (&device.vk, vk::ImageLayout::GENERAL);
        match self {
            Self::Shader { bind, push_constants, groups: [x, y, z] } => {
                bind.record(device, target, vk::PipelineBindPoint::COMPUTE);
                if !push_constants.is_empty() {
                    let (size, bytes) = (push_constants.len() as u32, push_constants.as_ptr().cast());
                    (commands.cmd_push_constants)(target, bind.layout, vk::ShaderStageFlags::COMPUTE, 0, size, bytes);
                }
                (commands.cmd_dispatch)(target, *x, *y, *z);
            }
            Self::Graph { bind, session } => {
                bind.record(device, target, vk::PipelineBindPoint::DATA_GRAPH_ARM);
                (commands.cmd_dispatch_graph)(target, *session, ptr::null());
            }
            &Self::Barrier { reaches_host } => {
                let barrier = vk::MemoryBarrier2 {
                    src_stage_mask: Stages::ALL_COMMANDS,
                    src_access_mask: Access::MEMORY_WRITE,
                    dst_stage_mask: Stages::ALL_COMMANDS | if reaches_host { Stages::HOST } else { Stages::NONE },
                    dst_access_mask: READ_WRITE,
                    ..Default::default()
                };
                let info =
                    vk::DependencyInfo { memory_barrier_count: 1, memory_barriers: &barrier, ..Default::default() };
                (commands.cmd_pipeline_barrier)(target, &info);
            }
            Self::Layouts(changes) => {
                let info = vk::DependencyInfo {
                    image_memory_barrier_count: changes.len() as u32,
                    image_memory_barriers: changes.as_ptr(),
                    ..Default::default()
                };
                (commands.cmd_pipeline_barrier)(target, &info);
            }
            &Self::Copy { from, to, size } => {
                (commands.cmd_copy_buffer)(target, from, to, 1, &vk::BufferCopy { size, ..Default::default() });
            }
            Self::ToImage { buffer, image, region } => {
                (commands.cmd_copy_buffer_to_image)(target, *buffer, *image, general, 1, region);
            }
            Self::FromImage { buffer, image, region } => {
                (commands.cmd_copy_image_to_buffer)(target, *image, general, *buffer, 1, region);
            }
        }
    }
}
