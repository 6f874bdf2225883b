//! Getting weights onto the device. Pipeline creation has no queue, so it only stages them. They are repacked ahead
//! of the first submission that needs them, on its queue; other queues wait for that on a timeline semaphore.

use super::Pipeline;
use crate::command::{CommandDevice, running::Work};
use crate::compiler::plan::{Environment, Regions};
use crate::device::Device;
use crate::driver::Driver;
use crate::driver::barrier;
use crate::driver::buffer::{Access, Buffer};
use crate::driver::owned::{Creates, Owned};
use crate::error::{Check, Fallible};
use crate::ffi::{vk, vk::Handle};
use crate::table::lock;
use std::ptr;
use std::sync::{Arc, Mutex};

/// The semaphore's value once the weights are ready.
const READY: u64 = 1;

pub struct Piece<'a> {
    pub offset: u64,
    pub bytes: &'a [u8],
}

struct Staging {
    host: Buffer,
    /// Repacking gathers single elements, which is slow across a bus. So a discrete GPU first takes a plain copy.
    local: Option<Buffer>,
    size: u64,
}

struct Progress {
    /// Holds the setup's commands while they run.
    pool: Option<Owned<vk::CommandPool>>,
    /// Absent once they have finished.
    staging: Option<Staging>,
    /// The queues whose later work is ordered after the setup. The first one runs it.
    queues: Vec<vk::Queue>,
}

pub struct Setup {
    work: Mutex<Progress>,
    /// Outlives the work, since another queue's wait for it may still be pending.
    semaphore: Owned<vk::Semaphore>,
}

impl Setup {
    pub unsafe fn stage<'a>(device: &Device, size: u64, pieces: impl Iterator<Item = Piece<'a>>) -> Fallible<Self> {
        let driver = &device.driver;
        let host = Buffer::new(driver, size, Access::Host)?;
        for Piece { offset, bytes } in pieces {
            ptr::copy_nonoverlapping(bytes.as_ptr(), host.mapped.add(offset as usize), bytes.len());
        }
        let local =
            (!host.is_device_local && size > 0).then(|| Buffer::new(driver, size, Access::Device)).transpose()?;
        let timeline =
            vk::SemaphoreTypeCreateInfo { semaphore_type: vk::SemaphoreType::TIMELINE, ..Default::default() };
        let semaphore =
            vk::SemaphoreCreateInfo { next: ptr::from_ref(&timeline).cast(), ..Default::default() }.create(driver)?;
        let work = Progress { pool: None, staging: Some(Staging { host, local, size }), queues: Vec::new() };
        Ok(Self { work: Mutex::new(work), semaphore })
    }

    /// Orders the weights before all that `queue` is given from now on. After a failure, it can be tried again.
    pub unsafe fn precede(
        self: &Arc<Self>,
        device: &CommandDevice,
        pipeline: &Pipeline,
        queue: vk::Queue,
        family: u32,
    ) -> Fallible {
        let mut guard = lock(&self.work);
        let work = &mut *guard;
        let Some(staging) = work.staging.as_ref().filter(|_| !work.queues.contains(&queue)) else { return Ok(()) };
        let ready = vk::SemaphoreSubmitInfo {
            semaphore: self.semaphore.handle,
            value: READY,
            stage_mask: vk::PipelineStageFlags2::ALL_COMMANDS,
            ..Default::default()
        };
        let submit = |batch| (device.next.queue_submit2)(queue, 1, &batch, Handle::null()).check("uploading weights");
        if work.pool.is_some() {
            submit(vk::SubmitInfo2 {
                wait_semaphore_info_count: 1,
                wait_semaphore_infos: &ready,
                ..Default::default()
            })?;
            work.queues.push(queue);
            return Ok(());
        }
        let pool =
            vk::CommandPoolCreateInfo { queue_family_index: family, ..Default::default() }.create(&device.driver)?;
        let commands = vk::CommandBufferSubmitInfo {
            command_buffer: staging.record(device, pipeline, pool.handle)?,
            ..Default::default()
        };
        submit(vk::SubmitInfo2 {
            command_buffer_info_count: 1,
            command_buffer_infos: &commands,
            signal_semaphore_info_count: 1,
            signal_semaphore_infos: &ready,
            ..Default::default()
        })?;
        work.pool = Some(pool);
        work.queues.push(queue);
        drop(guard);
        device.running.add(self.clone());
        Ok(())
    }

    /// Frees the staged bytes if the device has finished with them, and returns whether it has.
    unsafe fn release(&self) -> bool {
        let (Owned { handle, driver }, mut value) = (&self.semaphore, 0);
        let result = (driver.next.get_semaphore_counter_value)(driver.handle, *handle, &mut value);
        let is_ready = result == vk::Result::SUCCESS && value >= READY;
        if is_ready {
            let mut work = lock(&self.work);
            (work.pool, work.staging) = (None, None);
        }
        is_ready
    }

    /// Waits until the device has finished with the setup. The submission that it preceded may have failed, in which
    /// case the application has had nothing to wait for.
    pub unsafe fn wait(&self) {
        if lock(&self.work).pool.is_some() {
            let Owned { handle, driver } = &self.semaphore;
            let info =
                vk::SemaphoreWaitInfo { semaphore_count: 1, semaphores: handle, values: &READY, ..Default::default() };
            let _ = (driver.next.wait_semaphores)(driver.handle, &info, u64::MAX);
        }
    }
}

impl Staging {
    unsafe fn record(
        &self,
        driver: &Driver,
        pipeline: &Pipeline,
        command_pool: vk::CommandPool,
    ) -> Fallible<vk::CommandBuffer> {
        let mut commands = vk::CommandBuffer::null();
        let info = vk::CommandBufferAllocateInfo { command_pool, command_buffer_count: 1, ..Default::default() };
        (driver.next.allocate_command_buffers)(driver.handle, &info, &mut commands)
            .check("allocating a command buffer")?;
        // The loader prepares only the dispatchable objects that applications create.
        let object = ptr::with_exposed_provenance_mut::<usize>(commands.as_raw());
        match driver.set_loader_data {
            Some(prepare) => prepare(driver.handle, object.cast()).check("preparing a command buffer")?,
            None => *object = crate::driver::link::dispatch_key(driver.handle),
        }
        let begin =
            vk::CommandBufferBeginInfo { flags: vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT, ..Default::default() };
        (driver.next.begin_command_buffer)(commands, &begin).check("recording the upload of weights")?;
        let Self { host, local, size } = self;
        if let Some(local) = local {
            let region = vk::BufferCopy { src_offset: host.offset, dst_offset: local.offset, size: *size };
            (driver.next.cmd_copy_buffer)(commands, host.buffer.handle, local.buffer.handle, 1, &region);
            barrier::order(driver, commands, barrier::TRANSFER, barrier::COMPUTE);
        }
        let addresses = Regions { staging: local.as_ref().unwrap_or(host).address, ..pipeline.addresses() };
        pipeline.kernels.record(commands, &pipeline.plan.setup, &Environment { addresses, ..Default::default() }, None);
        barrier::order(driver, commands, barrier::COMPUTE, barrier::COMPUTE);
        (driver.next.end_command_buffer)(commands).check("recording the upload of weights")?;
        Ok(commands)
    }
}

impl Work for Setup {
    unsafe fn finish(&self) -> bool {
        self.release()
    }
}
