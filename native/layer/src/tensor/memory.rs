//! Tensors' memory requirements and bindings, and the allocations that they go into.

use super::TensorDevice;
use super::{Placement, compression, layout::ALIGNMENT, with_buffer_info};
use crate::driver::buffer;
use crate::error::{Fallible, require};
use crate::ffi::{self, chain::Chain, object::Object, vk, vk::Handle};
use crate::table::lock;

fn align(needs: &mut vk::MemoryRequirements2) {
    let needs = &mut needs.memory_requirements;
    needs.alignment = needs.alignment.max(ALIGNMENT);
}

pub unsafe fn requirements(
    device: &TensorDevice,
    info: &vk::TensorMemoryRequirementsInfoARM,
    out: &mut vk::MemoryRequirements2,
) -> Fallible {
    buffer::requirements(device, info.tensor.value()?.buffer.handle, out);
    align(out);
    Ok(())
}

pub unsafe fn device_requirements(
    device: &TensorDevice,
    info: &vk::DeviceTensorMemoryRequirementsARM,
    out: &mut vk::MemoryRequirements2,
) -> Fallible {
    require!(!info.create_info.is_null(), "pCreateInfo is null");
    with_buffer_info(device, &*info.create_info, |create_info, _| {
        let query = vk::DeviceBufferMemoryRequirements { create_info, ..Default::default() };
        // Older lavapipe leaves these as they were.
        if let Some(dedicated) = ffi::chain::find_mut::<vk::MemoryDedicatedRequirements>(out.next) {
            (dedicated.prefers_dedicated_allocation, dedicated.requires_dedicated_allocation) = (vk::FALSE, vk::FALSE);
        }
        (device.next.get_device_buffer_memory_requirements)(device.handle, &query, out);
        align(out);
        Ok(())
    })
}

pub unsafe fn bind(device: &TensorDevice, count: u32, infos: *const vk::BindTensorMemoryInfoARM) -> Fallible {
    for &vk::BindTensorMemoryInfoARM { tensor, memory, memory_offset: offset, .. } in ffi::slice(infos, count) {
        let tensor = tensor.value()?;
        let unbound = tensor.placement();
        require!(unbound.address == 0, "the tensor already has memory");
        require!(!memory.is_null(), "the memory handle is null");
        require!(offset.is_multiple_of(ALIGNMENT), "the offset {offset} is not a multiple of the tensor's alignment");
        let address = buffer::bind(device, tensor.buffer.handle, memory, offset)?;
        lock(&tensor.state).memory = memory;
        tensor.place(device, Placement { address, ..unbound });
        if tensor.follows_images {
            device.aliases.add_tensor(device, tensor, memory, offset)?;
        }
    }
    Ok(())
}

/// Any allocation may come to hold a tensor or a session, so all get device addresses.
pub unsafe fn allocate(
    device: &TensorDevice,
    info: &vk::MemoryAllocateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::DeviceMemory,
) -> Fallible<vk::Result> {
    let mut chain = Chain::new(info.next);
    chain.edit_or_add::<vk::MemoryAllocateFlagsInfo>().flags |= vk::MemoryAllocateFlags::DEVICE_ADDRESS;
    if compression::needs_replayable(device, info) {
        chain.edit_or_add::<vk::MemoryAllocateFlagsInfo>().flags |=
            vk::MemoryAllocateFlags::DEVICE_ADDRESS_CAPTURE_REPLAY;
    }
    if let Some(dedicated) = chain.remove::<vk::MemoryDedicatedAllocateInfoTensorARM>()
        && let Ok(tensor) = dedicated.tensor.value()
    {
        chain.edit_or_add::<vk::MemoryDedicatedAllocateInfo>().buffer = tensor.buffer.handle;
    }
    Ok((device.next.allocate_memory)(
        device.handle,
        &vk::MemoryAllocateInfo { next: chain.link(), ..*info },
        allocator,
        out,
    ))
}

pub unsafe fn free(device: &TensorDevice, memory: vk::DeviceMemory, allocator: *const vk::AllocationCallbacks) {
    device.aliases.remove_memory(memory);
    (device.next.free_memory)(device.handle, memory, allocator);
}
