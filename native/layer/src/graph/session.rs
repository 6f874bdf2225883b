//! Sessions: one buffer for each bind point, in the application's memory.

use super::GraphDevice;
use super::Pipeline;
use crate::driver::buffer;
use crate::driver::buffer::REGION_ALIGNMENT;
use crate::driver::owned::{Creates, Owned};
use crate::error::{Error, Fallible, require};
use crate::ffi::{self, object::Object, vk, vk::Handle};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use vk::DataGraphPipelineSessionBindPointARM as BindPoint;

pub struct Memory {
    /// Never empty, as some applications allocate what is reported without looking.
    pub buffer: Owned<vk::Buffer>,
    is_needed: bool,
    address: OnceLock<u64>,
}

impl Memory {
    unsafe fn new(device: &GraphDevice, size: u64) -> Fallible<Self> {
        let buffer = buffer::region_info(device, size).create(&device.driver)?;
        Ok(Self { buffer, is_needed: size > 0, address: OnceLock::new() })
    }

    pub fn address(&self) -> Fallible<u64> {
        require!(self.address.get().is_some() || !self.is_needed, "one of the session's bind points has no memory");
        Ok(self.address.get().copied().unwrap_or(0))
    }
}

pub struct Session {
    pub pipeline: Weak<Pipeline>,
    /// Without a cache, this also holds the plan's persistent region, after its transient one.
    pub transient: Memory,
    pub cache: Option<Memory>,
    /// Lets kernels tell this session's cache from one that an earlier session left in the same memory.
    pub serial: u32,
}

static SESSIONS_CREATED: AtomicU32 = AtomicU32::new(0);

impl Object for vk::DataGraphPipelineSessionARM {
    type Value = Session;
}

impl Session {
    fn memory(&self, point: BindPoint) -> Fallible<&Memory> {
        match (point, &self.cache) {
            (BindPoint::TRANSIENT, _) => Ok(&self.transient),
            (vk::BIND_POINT_OPTICAL_FLOW_CACHE, Some(cache)) => Ok(cache),
            _ => Err(Error::invalid(format!("the session has no bind point {point:?}"))),
        }
    }
}

pub fn pipeline_of(device: &GraphDevice, handle: vk::Pipeline) -> Fallible<Arc<Pipeline>> {
    device.pipelines.get(handle).ok_or_else(|| Error::invalid("the pipeline is not a data-graph pipeline"))
}

pub unsafe fn create(
    device: &GraphDevice,
    info: &vk::DataGraphPipelineSessionCreateInfoARM,
    allocator: *const vk::AllocationCallbacks,
    out: &mut vk::DataGraphPipelineSessionARM,
) -> Fallible {
    if info.flags.contains(vk::DataGraphPipelineSessionCreateFlagsARM::PROTECTED) {
        return Err(Error::failed("protected sessions are not supported"));
    }
    let pipeline = pipeline_of(device, info.data_graph_pipeline)?;
    let sizes = pipeline.program.region_bytes;
    let has_cache = info.flags.bits() & vk::SESSION_CREATE_OPTICAL_FLOW_CACHE != 0 && sizes.persistent > 0;
    let transient = sizes.transient.next_multiple_of(REGION_ALIGNMENT) + if has_cache { 0 } else { sizes.persistent };
    let session = Session {
        pipeline: Arc::downgrade(&pipeline),
        transient: Memory::new(device, transient)?,
        cache: has_cache.then(|| Memory::new(device, sizes.persistent)).transpose()?,
        serial: SESSIONS_CREATED.fetch_add(1, Ordering::Relaxed),
    };
    *out = Object::create(session, allocator)?;
    Ok(())
}

pub unsafe fn destroy(
    device: &GraphDevice,
    handle: vk::DataGraphPipelineSessionARM,
    allocator: *const vk::AllocationCallbacks,
) {
    device.private_data.forget(handle);
    handle.destroy(allocator);
}

pub unsafe fn bind_points(
    _: &GraphDevice,
    info: &vk::DataGraphPipelineSessionBindPointRequirementsInfoARM,
    count: &mut u32,
    out: *mut vk::DataGraphPipelineSessionBindPointRequirementARM,
) -> Fallible<vk::Result> {
    let session = info.session.value()?;
    let mut points = vec![BindPoint::TRANSIENT, vk::BIND_POINT_OPTICAL_FLOW_CACHE];
    points.retain(|&point| session.memory(point).is_ok_and(|memory| memory.is_needed));
    Ok(ffi::answer(&points, count, out, |target, &point| {
        target.bind_point = point;
        target.bind_point_type = vk::DataGraphPipelineSessionBindPointTypeARM::MEMORY;
        target.num_objects = 1;
    }))
}

pub unsafe fn requirements(
    device: &GraphDevice,
    info: &vk::DataGraphPipelineSessionMemoryRequirementsInfoARM,
    out: &mut vk::MemoryRequirements2,
) -> Fallible {
    buffer::requirements(device, info.session.value()?.memory(info.bind_point)?.buffer.handle, out);
    Ok(())
}

pub unsafe fn bind(
    device: &GraphDevice,
    count: u32,
    infos: *const vk::BindDataGraphPipelineSessionMemoryInfoARM,
) -> Fallible {
    for info in ffi::slice(infos, count) {
        let memory = info.session.value()?.memory(info.bind_point)?;
        require!(memory.address.get().is_none(), "the session's bind point {:?} already has memory", info.bind_point);
        require!(!info.memory.is_null(), "the memory handle is null");
        let address = buffer::bind(device, memory.buffer.handle, info.memory, info.memory_offset)?;
        memory.address.get_or_init(|| address.next_multiple_of(REGION_ALIGNMENT));
    }
    Ok(())
}
