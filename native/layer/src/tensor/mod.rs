//! `VK_ARM_tensors`. A tensor is a buffer with a device address, and a record that tells shaders that address, its
//! shape and its strides. A view's descriptor is a storage buffer over its tensor's record.

pub mod aliasing;
pub mod compression;
mod copy_kernel;
pub mod image;
pub mod layout;
pub mod memory;
pub mod records;
pub mod replay;

use crate::device::{Device, extends};
use crate::driver::buffer::BUFFER_USAGE;
use crate::driver::owned::{Creates, Owned};
use crate::error::{Error, Fallible, require};
use crate::ffi::{chain, object::Object, vk};
use crate::kernels::KernelDevice;
use crate::log::Topic;
use crate::table::{Table, lock};
use layout::Layout;
use records::Record;
use std::ptr;
use std::sync::{Arc, Mutex};

extends! {
    TensorDevice(KernelDevice) {
        pub records: records::Records,
        aliases: aliasing::Aliases,
        /// See `compression::external_types`.
        external_types: Table<vk::Image, u32>,
        pub copy_kernel: copy_kernel::CopyKernel,
    }
}

/// Where a tensor's elements are now.
#[derive(Clone)]
pub struct Placement {
    pub buffer: vk::Buffer,
    /// 0 until memory is bound.
    pub address: u64,
    pub layout: Layout,
}

pub struct Tensor {
    pub buffer: Owned<vk::Buffer>,
    pub record: Record,
    /// Whether the application left the strides to the layer, so that an aliased image's pitch may replace them.
    follows_images: bool,
    is_copied: bool,
    state: Mutex<State>,
}

struct State {
    placement: Placement,
    memory: vk::DeviceMemory,
    /// Covers the padded rows of an aliased image, which `Tensor::buffer` is too short for.
    wider_buffers: Vec<Owned<vk::Buffer>>,
}

impl Object for vk::TensorARM {
    type Value = Arc<Tensor>;
}

impl Object for vk::TensorViewARM {
    type Value = records::Location;
}

impl Tensor {
    pub fn placement(&self) -> Placement {
        lock(&self.state).placement.clone()
    }

    unsafe fn place(&self, device: &TensorDevice, placement: Placement) {
        if self.is_copied && !placement.layout.is_packed() {
            device.copy_kernel.prepare(device);
        }
        self.record.write(&placement);
        lock(&self.state).placement = placement;
    }
}

/// Calls `body` with the description of the buffer behind a tensor.
unsafe fn with_buffer_info<R>(
    device: &Device,
    info: &vk::TensorCreateInfoARM,
    body: impl FnOnce(&vk::BufferCreateInfo, Layout) -> Fallible<R>,
) -> Fallible<R> {
    require!(!info.description.is_null(), "pDescription is null");
    if info.flags.contains(vk::TensorCreateFlagsARM::PROTECTED) {
        return Err(Error::failed("protected tensors are not supported"));
    }
    let layout = Layout::parse(&*info.description, device.capabilities.max_tensor_bytes())?;
    let external = chain::find::<vk::ExternalMemoryTensorCreateInfoARM>(info.next)
        .map(|tensor| vk::ExternalMemoryBufferCreateInfo { handle_types: tensor.handle_types, ..Default::default() });
    let buffer = vk::BufferCreateInfo {
        next: external.as_ref().map_or(ptr::null(), |external| ptr::from_ref(external).cast()),
        size: layout.bytes().next_multiple_of(layout::ALIGNMENT),
        usage: BUFFER_USAGE,
        sharing_mode: info.sharing_mode,
        queue_family_index_count: info.queue_family_index_count,
        queue_family_indices: info.queue_family_indices,
        ..Default::default()
    };
    body(&buffer, layout)
}

pub unsafe fn create(
    device: &TensorDevice,
    info: &vk::TensorCreateInfoARM,
    allocator: *const vk::AllocationCallbacks,
    out: &mut vk::TensorARM,
) -> Fallible {
    use vk::TensorUsageFlagsARM as Usage;
    let (buffer, layout) =
        with_buffer_info(device, info, |buffer, layout| Ok((buffer.create(&device.driver)?, layout)))?;
    let description = &*info.description;
    Topic::Tensor
        .debug(format_args!("tensor {:?} {:?}, strides {:?}", description.format, layout.extents, layout.strides));
    let may_alias =
        description.tiling == vk::TensorTilingARM::OPTIMAL || description.usage.contains(Usage::IMAGE_ALIASING);
    let placement = Placement { buffer: buffer.handle, address: 0, layout };
    let record = match replay::requested_by(device, info) {
        Some(addresses) => Record::replayable(&device.driver, addresses)?,
        None => device.records.take(&device.driver)?,
    };
    record.write(&placement);
    let tensor = Tensor {
        buffer,
        record,
        follows_images: may_alias && placement.layout.is_packed(),
        is_copied: description.usage.intersects(Usage::TRANSFER_SRC | Usage::TRANSFER_DST),
        state: Mutex::new(State { placement, memory: Default::default(), wider_buffers: Vec::new() }),
    };
    *out = Object::create(Arc::new(tensor), allocator)?;
    Ok(())
}

pub unsafe fn destroy(device: &TensorDevice, handle: vk::TensorARM, allocator: *const vk::AllocationCallbacks) {
    device.private_data.forget(handle);
    if let Some(tensor) = handle.destroy(allocator).filter(|tensor| tensor.follows_images) {
        device.aliases.remove_tensor(&tensor);
    }
}

/// A view may only rename the element type, which a record does not hold. So all views share their tensor's record.
pub unsafe fn create_view(
    _: &Device,
    info: &vk::TensorViewCreateInfoARM,
    allocator: *const vk::AllocationCallbacks,
    out: &mut vk::TensorViewARM,
) -> Fallible {
    let tensor = info.tensor.value()?;
    let bytes = lock(&tensor.state).placement.layout.element_bytes;
    require!(
        info.format == vk::Format::UNDEFINED || layout::element_bytes(info.format) == Some(bytes),
        "a view of format {:?} does not suit a tensor with elements of {bytes} bytes",
        info.format
    );
    *out = Object::create(tensor.record.location, allocator)?;
    Ok(())
}

pub unsafe fn destroy_view(device: &Device, handle: vk::TensorViewARM, allocator: *const vk::AllocationCallbacks) {
    device.private_data.forget(handle);
    handle.destroy(allocator);
}
