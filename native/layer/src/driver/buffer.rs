//! Buffers that kernels reach by address.

use super::Driver;
use super::owned::{Creates, Owned};
use crate::error::{Check, Error, Fallible};
use crate::ffi::vk;
use std::ptr;
use std::sync::Arc;
use vk::MemoryPropertyFlags as Memory;

/// The alignment of every address that a plan is given.
pub const REGION_ALIGNMENT: u64 = 256;

pub const BUFFER_USAGE: vk::BufferUsageFlags = vk::BufferUsageFlags::STORAGE_BUFFER
    .union(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS)
    .union(vk::BufferUsageFlags::TRANSFER_SRC)
    .union(vk::BufferUsageFlags::TRANSFER_DST);

/// The driver's opaque capture addresses of a buffer and its memory, or zeros.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Addresses {
    pub buffer: u64,
    pub memory: u64,
}

/// Who uses a buffer, which decides its memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Device,
    /// The host fills it, or reads it back, in bulk.
    Host,
    /// The host writes a little and kernels read often.
    Both,
    /// The host fills it in bulk, and it is as fast for kernels as `Device`. See `Capabilities::maps_own_memory`.
    Unified,
}

impl Access {
    /// The memory properties that will do, best first.
    fn choices(self) -> [Memory; 2] {
        let mapped = Memory::HOST_VISIBLE | Memory::HOST_COHERENT;
        match self {
            Self::Device => [Memory::DEVICE_LOCAL, Memory::DEVICE_LOCAL],
            Self::Host => [mapped | Memory::HOST_CACHED, mapped],
            Self::Unified => [mapped | Memory::DEVICE_LOCAL; 2],
            Self::Both => [mapped | Memory::DEVICE_LOCAL, mapped],
        }
    }
}

/// A buffer for `size` bytes at an aligned address, whatever address it gets. Any of the device's queues may use it.
pub fn region_info(driver: &Driver, size: u64) -> vk::BufferCreateInfo {
    let is_shared = driver.families.len() > 1;
    vk::BufferCreateInfo {
        size: size.next_multiple_of(REGION_ALIGNMENT) + REGION_ALIGNMENT,
        usage: BUFFER_USAGE,
        sharing_mode: if is_shared { vk::SharingMode::CONCURRENT } else { vk::SharingMode::EXCLUSIVE },
        queue_family_index_count: driver.families.len() as u32,
        queue_family_indices: driver.families.as_ptr(),
        ..Default::default()
    }
}

/// Binds a buffer, and returns its address.
pub unsafe fn bind(driver: &Driver, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64) -> Fallible<u64> {
    (driver.next.bind_buffer_memory)(driver.handle, buffer, memory, offset).check("binding memory")?;
    let info = vk::BufferDeviceAddressInfo { buffer, ..Default::default() };
    Ok((driver.next.get_buffer_device_address)(driver.handle, &info))
}

/// A buffer with memory of its own.
pub struct Buffer {
    pub buffer: Owned<vk::Buffer>,
    pub memory: Owned<vk::DeviceMemory>,
    /// Where the aligned bytes start: in the buffer, on the device, and on the host (null for `Access::Device`).
    pub offset: u64,
    pub address: u64,
    pub mapped: *mut u8,
}

// Its users never touch the same mapped bytes at once.
unsafe impl Send for Buffer {}
unsafe impl Sync for Buffer {}

impl Buffer {
    pub unsafe fn new(driver: &Arc<Driver>, size: u64, access: Access) -> Fallible<Self> {
        Self::create(driver, size, access, None)
    }

    /// With `replay`, the buffer can be made again at the same address; zeros leave the choice to the driver.
    pub unsafe fn create(driver: &Arc<Driver>, size: u64, access: Access, replay: Option<Addresses>) -> Fallible<Self> {
        let Addresses { buffer: at_buffer, memory: at_memory } = replay.unwrap_or_default();
        let buffer_address =
            vk::BufferOpaqueCaptureAddressCreateInfo { opaque_capture_address: at_buffer, ..Default::default() };
        let memory_address =
            vk::MemoryOpaqueCaptureAddressAllocateInfo { opaque_capture_address: at_memory, ..Default::default() };
        let mut info = region_info(driver, size);
        let mut flags =
            vk::MemoryAllocateFlagsInfo { flags: vk::MemoryAllocateFlags::DEVICE_ADDRESS, ..Default::default() };
        if replay.is_some() {
            (info.flags, info.next) =
                (vk::BufferCreateFlags::DEVICE_ADDRESS_CAPTURE_REPLAY, ptr::from_ref(&buffer_address).cast());
            flags.flags |= vk::MemoryAllocateFlags::DEVICE_ADDRESS_CAPTURE_REPLAY;
            flags.next = ptr::from_ref(&memory_address).cast();
        }
        let buffer = info.create(driver)?;
        let memory = allocate(driver, buffer.handle, access, &flags)?;
        let start = bind(driver, buffer.handle, memory.handle, 0)?;
        let address = start.next_multiple_of(REGION_ALIGNMENT);
        let offset = address - start;
        let mut mapped = ptr::null_mut();
        if access != Access::Device {
            (driver.next.map_memory)(driver.handle, memory.handle, 0, vk::WHOLE_SIZE, Default::default(), &mut mapped)
                .check("mapping memory")?;
            mapped = mapped.byte_add(offset as usize);
        }
        Ok(Self { buffer, memory, offset, address, mapped: mapped.cast() })
    }
}

/// Tries the best memory type, and then the next best if that is in another heap.
unsafe fn allocate(
    driver: &Arc<Driver>,
    buffer: vk::Buffer,
    access: Access,
    flags: &vk::MemoryAllocateFlagsInfo,
) -> Fallible<Owned<vk::DeviceMemory>> {
    let mut needs = vk::MemoryRequirements::default();
    (driver.next.get_buffer_memory_requirements)(driver.handle, buffer, &mut needs);
    let memory = &driver.capabilities.memory;
    let types = &memory.memory_types[..memory.memory_type_count as usize];
    let find = |wanted| {
        (0..types.len())
            .find(|&index| needs.memory_type_bits >> index & 1 == 1 && types[index].property_flags.contains(wanted))
    };
    let mut candidates: Vec<_> = access.choices().into_iter().filter_map(find).collect();
    candidates.dedup_by_key(|index| types[*index].heap_index);

    let mut result = Err(Error::new(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY, "no memory type suits a buffer"));
    for index in candidates {
        let info = vk::MemoryAllocateInfo {
            next: ptr::from_ref(flags).cast(),
            allocation_size: needs.size,
            memory_type_index: index as u32,
            ..Default::default()
        };
        result = info.create(driver);
        if !result.as_ref().is_err_and(|error| error.code == vk::Result::ERROR_OUT_OF_DEVICE_MEMORY) {
            break;
        }
    }
    result
}

pub unsafe fn requirements(driver: &Driver, buffer: vk::Buffer, out: &mut vk::MemoryRequirements2) {
    let info = vk::BufferMemoryRequirementsInfo2 { buffer, ..Default::default() };
    (driver.next.get_buffer_memory_requirements2)(driver.handle, &info, out);
}
