//! Barriers, events and timestamps. Graphs run as compute shaders, so their stage and access bits become those.
#![expect(clippy::too_many_arguments, reason = "the commands' own parameters")]

use crate::device::Device;
use crate::error::Fallible;
use crate::ffi::{self, chain::Chain, object::Object, vk};
use crate::tensor::image::driver_layout;
use vk::{AccessFlags2 as Access, CommandBuffer, PipelineStageFlags2 as Stages};

pub fn driver_stages(mut stages: Stages) -> Stages {
    if stages.contains(Stages::DATA_GRAPH_ARM) {
        stages.remove(Stages::DATA_GRAPH_ARM);
        stages.insert(Stages::COMPUTE_SHADER);
    }
    stages
}

fn driver_access(mut access: Access) -> Access {
    for (graph, shader) in
        [(Access::DATA_GRAPH_READ_ARM, Access::SHADER_READ), (Access::DATA_GRAPH_WRITE_ARM, Access::SHADER_WRITE)]
    {
        if access.contains(graph) {
            access.remove(graph);
            access.insert(shader);
        }
    }
    access
}

/// A barrier of the given type with `$from`'s masks, translated, and the remaining fields as listed.
macro_rules! translated {
    ($type:ident, $from:ident, $($rest:tt)*) => {
        vk::$type {
            src_stage_mask: driver_stages($from.src_stage_mask),
            src_access_mask: driver_access($from.src_access_mask),
            dst_stage_mask: driver_stages($from.dst_stage_mask),
            dst_access_mask: driver_access($from.dst_access_mask),
            $($rest)*
        }
    };
}

pub fn driver_barrier(from: &vk::MemoryBarrier2) -> vk::MemoryBarrier2 {
    translated!(MemoryBarrier2, from, ..*from)
}

/// A `VkDependencyInfo` for the driver.
struct Dependency {
    flags: vk::DependencyFlags,
    chain: Chain,
    memory: Vec<vk::MemoryBarrier2>,
    buffers: Vec<vk::BufferMemoryBarrier2>,
    images: Vec<vk::ImageMemoryBarrier2>,
}

impl Dependency {
    unsafe fn translate(info: &vk::DependencyInfo) -> Fallible<Self> {
        let memory = ffi::slice(info.memory_barriers, info.memory_barrier_count).iter();
        let buffers = ffi::slice(info.buffer_memory_barriers, info.buffer_memory_barrier_count).iter();
        let images = ffi::slice(info.image_memory_barriers, info.image_memory_barrier_count).iter();
        let image = |from: &vk::ImageMemoryBarrier2| {
            let (old_layout, new_layout) = (driver_layout(from.old_layout), driver_layout(from.new_layout));
            translated!(ImageMemoryBarrier2, from, old_layout, new_layout, ..*from)
        };
        let mut this = Self {
            flags: info.dependency_flags,
            chain: Chain::new(info.next),
            memory: memory.map(driver_barrier).collect(),
            buffers: buffers.map(|from| translated!(BufferMemoryBarrier2, from, ..*from)).collect(),
            images: images.map(image).collect(),
        };
        if let Some(list) = this.chain.remove::<vk::TensorDependencyInfoARM>() {
            let barriers = ffi::slice(list.tensor_memory_barriers, list.tensor_memory_barrier_count);
            barriers.iter().try_for_each(|barrier| this.add_tensor(barrier))?;
        }
        while let Some(barrier) = this.chain.remove::<vk::TensorMemoryBarrierARM>() {
            this.add_tensor(barrier)?;
        }
        Ok(this)
    }

    /// A global barrier also covers the tensor's aliases. Only a change of queue family needs its buffer.
    unsafe fn add_tensor(&mut self, from: &vk::TensorMemoryBarrierARM) -> Fallible {
        if from.src_queue_family_index == from.dst_queue_family_index {
            let barrier = translated!(MemoryBarrier2, from, ..Default::default());
            if !self.memory.contains(&barrier) {
                self.memory.push(barrier);
            }
        } else {
            self.buffers.push(translated!(BufferMemoryBarrier2, from,
                src_queue_family_index: from.src_queue_family_index,
                dst_queue_family_index: from.dst_queue_family_index,
                buffer: from.tensor.value()?.buffer.handle,
                size: vk::WHOLE_SIZE,
                ..Default::default()
            ));
        }
        Ok(())
    }

    unsafe fn info(&mut self) -> vk::DependencyInfo {
        vk::DependencyInfo {
            next: self.chain.link(),
            dependency_flags: self.flags,
            memory_barrier_count: self.memory.len() as u32,
            memory_barriers: self.memory.as_ptr(),
            buffer_memory_barrier_count: self.buffers.len() as u32,
            buffer_memory_barriers: self.buffers.as_ptr(),
            image_memory_barrier_count: self.images.len() as u32,
            image_memory_barriers: self.images.as_ptr(),
            ..Default::default()
        }
    }
}

pub unsafe fn barrier2(device: &Device, commands: CommandBuffer, info: &vk::DependencyInfo) -> Fallible {
    (device.next.cmd_pipeline_barrier2)(commands, &Dependency::translate(info)?.info());
    Ok(())
}

pub unsafe fn set_event(
    device: &Device,
    commands: CommandBuffer,
    event: vk::Event,
    info: &vk::DependencyInfo,
) -> Fallible {
    (device.next.cmd_set_event2)(commands, event, &Dependency::translate(info)?.info());
    Ok(())
}

pub unsafe fn reset_event(device: &Device, commands: CommandBuffer, event: vk::Event, stages: Stages) {
    (device.next.cmd_reset_event2)(commands, event, driver_stages(stages));
}

pub unsafe fn wait_events2(
    device: &Device,
    commands: CommandBuffer,
    count: u32,
    events: *const vk::Event,
    infos: *const vk::DependencyInfo,
) -> Fallible {
    let mut owners: Vec<_> =
        ffi::slice(infos, count).iter().map(|info| Dependency::translate(info)).collect::<Fallible<_>>()?;
    let infos: Vec<_> = owners.iter_mut().map(|dependency| dependency.info()).collect();
    (device.next.cmd_wait_events2)(commands, count, events, infos.as_ptr());
    Ok(())
}

pub unsafe fn write_timestamp(
    device: &Device,
    commands: CommandBuffer,
    stage: Stages,
    pool: vk::QueryPool,
    query: u32,
) {
    (device.next.cmd_write_timestamp2)(commands, driver_stages(stage), pool, query);
}

pub unsafe fn write_marker(
    device: &Device,
    commands: CommandBuffer,
    stage: Stages,
    buffer: vk::Buffer,
    offset: u64,
    marker: u32,
) {
    (device.next.cmd_write_buffer_marker2)(commands, driver_stages(stage), buffer, offset, marker);
}

/// The older commands have no room for graph bits, but can name the aliasing layout.
unsafe fn driver_images(count: u32, images: *const vk::ImageMemoryBarrier) -> Vec<vk::ImageMemoryBarrier> {
    let translate = |from: &vk::ImageMemoryBarrier| vk::ImageMemoryBarrier {
        old_layout: driver_layout(from.old_layout),
        new_layout: driver_layout(from.new_layout),
        ..*from
    };
    ffi::slice(images, count).iter().map(translate).collect()
}

pub unsafe fn barrier(
    device: &Device,
    commands: CommandBuffer,
    from: vk::PipelineStageFlags,
    to: vk::PipelineStageFlags,
    flags: vk::DependencyFlags,
    memory_count: u32,
    memory: *const vk::MemoryBarrier,
    buffer_count: u32,
    buffers: *const vk::BufferMemoryBarrier,
    image_count: u32,
    images: *const vk::ImageMemoryBarrier,
) {
    let (next, images) = (&device.next.cmd_pipeline_barrier, driver_images(image_count, images));
    next(commands, from, to, flags, memory_count, memory, buffer_count, buffers, image_count, images.as_ptr());
}

pub unsafe fn wait_events(
    device: &Device,
    commands: CommandBuffer,
    count: u32,
    events: *const vk::Event,
    from: vk::PipelineStageFlags,
    to: vk::PipelineStageFlags,
    memory_count: u32,
    memory: *const vk::MemoryBarrier,
    buffer_count: u32,
    buffers: *const vk::BufferMemoryBarrier,
    image_count: u32,
    images: *const vk::ImageMemoryBarrier,
) {
    let (next, images) = (&device.next.cmd_wait_events, driver_images(image_count, images));
    next(commands, count, events, from, to, memory_count, memory, buffer_count, buffers, image_count, images.as_ptr());
}
