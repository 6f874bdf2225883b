//! Opaque capture. A tensor's descriptor holds its record's address, so replaying means placing the record there again.

use crate::device::Device;
use crate::driver::Driver;
use crate::driver::buffer::{Addresses, Buffer};
use crate::error::Fallible;
use crate::ffi::{chain, object::Object, vk};
use std::ffi::c_void;

/// The addresses to create a tensor's record at, if it is being captured or replayed.
pub unsafe fn requested_by(device: &Device, info: &vk::TensorCreateInfoARM) -> Option<Addresses> {
    let is_wanted = info.flags.contains(vk::TensorCreateFlagsARM::DESCRIPTOR_BUFFER_CAPTURE_REPLAY);
    (is_wanted && device.replays_addresses).then(|| {
        let captured = chain::find::<vk::OpaqueCaptureDescriptorDataCreateInfoEXT>(info.next);
        let data = captured.map(|captured| captured.opaque_capture_descriptor_data).filter(|data| !data.is_null());
        data.map_or_else(Addresses::default, |data| data.cast::<Addresses>().read_unaligned())
    })
}

pub unsafe fn addresses_of(driver: &Driver, record: &Buffer) -> Addresses {
    let buffer = vk::BufferDeviceAddressInfo { buffer: record.buffer.handle, ..Default::default() };
    let memory = vk::DeviceMemoryOpaqueCaptureAddressInfo { memory: record.memory.handle, ..Default::default() };
    Addresses {
        buffer: (driver.next.get_buffer_opaque_capture_address)(driver.handle, &buffer),
        memory: (driver.next.get_device_memory_opaque_capture_address)(driver.handle, &memory),
    }
}

pub unsafe fn tensor_data(_: &Device, info: &vk::TensorCaptureDescriptorDataInfoARM, out: *mut c_void) -> Fallible {
    out.cast::<Addresses>().write_unaligned(info.tensor.value()?.record.location.replay);
    Ok(())
}

pub unsafe fn view_data(_: &Device, info: &vk::TensorViewCaptureDescriptorDataInfoARM, out: *mut c_void) -> Fallible {
    out.cast::<Addresses>().write_unaligned(info.tensor_view.value()?.replay);
    Ok(())
}
