//! Render passes, whose attachments can be in the aliasing layout and whose dependencies can name graphs.

use super::sync::driver_barrier;
use crate::device::Device;
use crate::ffi::{self, chain::Chain, vk};
use crate::tensor::image::driver_layout;
use std::any::Any;

/// Keeps edited copies of an application's arrays alive.
#[derive(Default)]
struct Copies(Vec<Box<dyn Any>>);

impl Copies {
    /// Points `items` at a copy in which each has been through `edit`.
    unsafe fn edit<T: Copy + 'static>(&mut self, items: &mut *const T, count: u32, edit: impl Fn(&mut Self, &mut T)) {
        let mut copy = ffi::slice(*items, count).to_vec();
        if !copy.is_empty() {
            copy.iter_mut().for_each(|item| edit(self, item));
            *items = copy.as_ptr();
            self.0.push(Box::new(copy));
        }
    }
}

fn translate(layout: &mut vk::ImageLayout) {
    *layout = driver_layout(*layout);
}

/// Both versions of a render pass name their layouts alike.
macro_rules! translate_layouts {
    ($copies:ident, $info:ident) => {
        $copies.edit(&mut $info.attachments, $info.attachment_count, |_, attachment| {
            translate(&mut attachment.initial_layout);
            translate(&mut attachment.final_layout);
        });
        $copies.edit(&mut $info.subpasses, $info.subpass_count, |copies, subpass| {
            for (references, count) in [
                (&mut subpass.input_attachments, subpass.input_attachment_count),
                (&mut subpass.color_attachments, subpass.color_attachment_count),
                (&mut subpass.resolve_attachments, subpass.color_attachment_count),
            ] {
                copies.edit(references, count, |_, reference| translate(&mut reference.layout));
            }
        });
    };
}

pub unsafe fn create(
    device: &Device,
    info: &vk::RenderPassCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::RenderPass,
) -> vk::Result {
    let (mut copies, mut info) = (Copies::default(), *info);
    translate_layouts!(copies, info);
    (device.next.create_render_pass)(device.handle, &info, allocator, out)
}

pub unsafe fn create2(
    device: &Device,
    info: &vk::RenderPassCreateInfo2,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::RenderPass,
) -> vk::Result {
    let (mut copies, mut info) = (Copies::default(), *info);
    translate_layouts!(copies, info);
    copies.edit(&mut info.dependencies, info.dependency_count, |copies, dependency| {
        let mut chain = Chain::new(dependency.next);
        if let Some(barrier) = chain.edit::<vk::MemoryBarrier2>() {
            *barrier = driver_barrier(barrier);
        }
        dependency.next = chain.link();
        copies.0.push(Box::new(chain));
    });
    (device.next.create_render_pass2)(device.handle, &info, allocator, out)
}

pub unsafe fn begin_rendering(device: &Device, commands: vk::CommandBuffer, info: &vk::RenderingInfo) {
    let (mut copies, mut info) = (Copies::default(), *info);
    copies.edit(&mut info.color_attachments, info.color_attachment_count, |_, attachment| {
        translate(&mut attachment.image_layout);
        translate(&mut attachment.resolve_image_layout);
    });
    (device.next.cmd_begin_rendering)(commands, &info);
}
