//! Vulkan objects that end together, the latest first, so that no failure leaks one.

use crate::device::Device;
use crate::error::{Check, Fallible};
use scoria_common::vk::{self, Handle, MemoryPropertyFlags as Flags};
use std::ptr;
use std::sync::Arc;

type Create<I, H> =
    unsafe extern "system" fn(vk::Device, *const I, *const vk::AllocationCallbacks, *mut H) -> vk::Result;
type Destroy<H> = unsafe extern "system" fn(vk::Device, H, *const vk::AllocationCallbacks);

/// A range of device memory. A null handle says that it is not known.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Memory {
    pub handle: vk::DeviceMemory,
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Device,
    /// Host-visible and coherent. It starts zeroed.
    Host,
    /// As `Host`, but in the device's own memory where the host can reach that.
    Shared,
}

pub struct Objects {
    pub device: Arc<Device>,
    destroyers: Vec<Box<dyn FnOnce(vk::Device) + Send + Sync>>,
}

impl Objects {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { device: device.clone(), destroyers: Vec::new() }
    }

    pub fn adopt<H: Handle + Send + Sync + 'static>(&mut self, handle: H, destroy: Destroy<H>) -> H {
        self.destroyers.push(Box::new(move |device| unsafe { destroy(device, handle, ptr::null()) }));
        handle
    }

    pub unsafe fn create<I, H: Handle + Send + Sync + 'static>(
        &mut self,
        (create, destroy): (Create<I, H>, Destroy<H>),
        info: *const I,
        doing: &str,
    ) -> Fallible<H> {
        let mut handle = H::null();
        create(self.device.handle, info, ptr::null(), &mut handle).check(doing)?;
        Ok(self.adopt(handle, destroy))
    }

    pub unsafe fn allocate(&mut self, needs: vk::MemoryRequirements, place: Place) -> Fallible<Memory> {
        let device = self.device.clone();
        let host = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let wishes = match place {
            Place::Device => [Flags::DEVICE_LOCAL, Flags::empty()],
            Place::Host => [host | Flags::HOST_CACHED, host],
            Place::Shared => [host | Flags::DEVICE_LOCAL, host],
        };
        let suits = |index: &u32, wish| {
            let flags = device.memory.memory_types[*index as usize].property_flags;
            let special = Flags::PROTECTED | Flags::LAZILY_ALLOCATED | Flags::DEVICE_COHERENT_AMD;
            needs.memory_type_bits >> index & 1 == 1 && flags.contains(wish) && !flags.intersects(special)
        };
        let mut outcome = Err("the device has no type of memory for it".to_owned());
        for wish in wishes {
            let Some(index) = (0..device.memory.memory_type_count).find(|index| suits(index, wish)) else { continue };
            let info =
                vk::MemoryAllocateInfo { allocation_size: needs.size, memory_type_index: index, ..Default::default() };
            outcome = self.create((*device.vk.allocate_memory, *device.vk.free_memory), &info, "allocating memory");
            if outcome.is_ok() {
                break;
            }
        }
        let handle = outcome?;
        if place != Place::Device {
            let (mut bytes, flags) = (ptr::null_mut(), Default::default());
            (device.vk.map_memory)(device.handle, handle, 0, needs.size, flags, &mut bytes).check("mapping memory")?;
            bytes.cast::<u8>().write_bytes(0, needs.size as usize);
            (device.vk.unmap_memory)(device.handle, handle);
        }
        Ok(Memory { handle, offset: 0, size: needs.size })
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        self.destroyers.drain(..).rev().for_each(|destroy| destroy(self.device.handle));
    }
}
