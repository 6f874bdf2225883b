//! Finishes weights on the device. Pipeline creation has no queue, so it only stages them. They are packed ahead of
//! the first submission that needs them, on its queue; other queues wait for that on a timeline semaphore.
//!
//! A set-up owns all that it uses, since the pipeline that staged it may be gone before another one needs its results.

use super::pool::{Chunk, Span};
use super::stage::Place;
use crate::command::{CommandDevice, running};
use crate::compiler::plan::Environment;
use crate::driver::owned::{Creates, Owned};
use crate::driver::{Driver, barrier};
use crate::error::{Check, Fallible};
use crate::ffi::{vk, vk::Handle};
use crate::kernels::{self, Kernel, Launch};
use crate::table::lock;
use std::ptr;
use std::sync::{Arc, Mutex};

/// The semaphore's value once the weights are ready.
const READY: u64 = 1;

pub struct Transfer {
    pub from: Place,
    pub to: Place,
    pub size: u64,
}

/// Transfers, and then the launches that read them. The next batch reuses their scratch memory.
pub struct Batch {
    pub transfers: Vec<Transfer>,
    pub launches: Vec<Launch>,
}

pub struct Work {
    pub batches: Vec<Batch>,
    pub _scratch: Vec<Arc<Chunk>>,
    /// These must not go to other tensors while the work may still write them.
    pub _results: Vec<Arc<Span>>,
}

struct Progress {
    /// Holds the commands while they run.
    pool: Option<Owned<vk::CommandPool>>,
    /// Absent once they have finished.
    work: Option<Work>,
    /// The queues whose later work is ordered after the set-up. The first one runs it.
    queues: Vec<vk::Queue>,
}

pub struct Setup {
    progress: Mutex<Progress>,
    /// Outlives the work, since another queue's wait for it may still be pending.
    semaphore: Owned<vk::Semaphore>,
}

impl Setup {
    pub unsafe fn new(driver: &Arc<Driver>, work: Work) -> Fallible<Self> {
        let timeline =
            vk::SemaphoreTypeCreateInfo { semaphore_type: vk::SemaphoreType::TIMELINE, ..Default::default() };
        let semaphore =
            vk::SemaphoreCreateInfo { next: ptr::from_ref(&timeline).cast(), ..Default::default() }.create(driver)?;
        Ok(Self { progress: Mutex::new(Progress { pool: None, work: Some(work), queues: Vec::new() }), semaphore })
    }

    /// The kernels that it has yet to run. Every pipeline that relies on it sees to it that they are built.
    pub fn kernels(&self) -> Vec<Arc<Kernel>> {
        let progress = lock(&self.progress);
        let batches = progress.work.iter().flat_map(|work| &work.batches);
        batches.flat_map(|batch| &batch.launches).map(|launch| launch.kernel.clone()).collect()
    }

    /// Orders the weights before all that `queue` is given from now on. After a failure, it can be tried again.
    pub unsafe fn precede(self: &Arc<Self>, device: &CommandDevice, queue: vk::Queue, family: u32) -> Fallible {
        let mut guard = lock(&self.progress);
        let progress = &mut *guard;
        let Some(work) = progress.work.as_ref().filter(|_| !progress.queues.contains(&queue)) else { return Ok(()) };
        let ready = vk::SemaphoreSubmitInfo {
            semaphore: self.semaphore.handle,
            value: READY,
            stage_mask: vk::PipelineStageFlags2::ALL_COMMANDS,
            ..Default::default()
        };
        let submit = |batch| (device.next.queue_submit2)(queue, 1, &batch, Handle::null()).check("uploading weights");
        if progress.pool.is_some() {
            submit(vk::SubmitInfo2 {
                wait_semaphore_info_count: 1,
                wait_semaphore_infos: &ready,
                ..Default::default()
            })?;
            progress.queues.push(queue);
            return Ok(());
        }
        let pool =
            vk::CommandPoolCreateInfo { queue_family_index: family, ..Default::default() }.create(&device.driver)?;
        let commands =
            vk::CommandBufferSubmitInfo { command_buffer: work.record(device, pool.handle)?, ..Default::default() };
        submit(vk::SubmitInfo2 {
            command_buffer_info_count: 1,
            command_buffer_infos: &commands,
            signal_semaphore_info_count: 1,
            signal_semaphore_infos: &ready,
            ..Default::default()
        })?;
        progress.pool = Some(pool);
        progress.queues.push(queue);
        drop(guard);
        device.running.add(self.clone());
        Ok(())
    }
}

impl running::Work for Setup {
    unsafe fn finish(&self) -> bool {
        let (Owned { handle, driver }, mut value) = (&self.semaphore, 0);
        let result = (driver.next.get_semaphore_counter_value)(driver.handle, *handle, &mut value);
        let is_ready = result == vk::Result::SUCCESS && value >= READY;
        if is_ready {
            let mut progress = lock(&self.progress);
            (progress.pool, progress.work) = (None, None);
        }
        is_ready
    }
}

/// The submission that it preceded may have failed, in which case the application has had nothing to wait for.
impl Drop for Setup {
    fn drop(&mut self) {
        if lock(&self.progress).pool.is_some() {
            let Owned { handle, driver } = &self.semaphore;
            let info =
                vk::SemaphoreWaitInfo { semaphore_count: 1, semaphores: handle, values: &READY, ..Default::default() };
            let _ = unsafe { (driver.next.wait_semaphores)(driver.handle, &info, u64::MAX) };
        }
    }
}

impl Work {
    unsafe fn record(&self, driver: &Driver, command_pool: vk::CommandPool) -> Fallible<vk::CommandBuffer> {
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
        for Batch { transfers, launches } in &self.batches {
            for Transfer { from: Place(from, source), to: Place(to, target), size } in transfers {
                let (from, to) = (&from.buffer, &to.buffer);
                let region =
                    vk::BufferCopy { src_offset: from.offset + source, dst_offset: to.offset + target, size: *size };
                (driver.next.cmd_copy_buffer)(commands, from.buffer.handle, to.buffer.handle, 1, &region);
            }
            barrier::order(driver, commands, barrier::TRANSFER, barrier::COMPUTE);
            kernels::record(driver, commands, launches, &Environment::default(), None);
            barrier::order(driver, commands, barrier::COMPUTE_AND_TRANSFER, barrier::COMPUTE_AND_TRANSFER);
        }
        (driver.next.end_command_buffer)(commands).check("recording the upload of weights")?;
        Ok(commands)
    }
}
