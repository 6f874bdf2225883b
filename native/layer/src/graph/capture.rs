//! `SCORIA_CAPTURE`: saves a graph, its constants and the tensors of its first dispatch, for `scoria check`.
//!
//! Only the device knows what a descriptor holds when it runs. So kernels copy the tensors out, through the same
//! descriptors as the graph, and an event tells the host when they have. The tensors inside the graph that
//! `SCORIA_CAPTURE_TENSORS` names come from a plan of their own, so the application's plan is the same as without them.

use super::program::{self, Program};
use crate::cache::Stores;
use crate::command::{CommandDevice, running::Work};
use crate::compiler::plan::{Environment, Regions};
use crate::compiler::{self, Job};
use crate::device::Device;
use crate::driver::barrier;
use crate::driver::buffer::{Access, Buffer};
use crate::driver::owned::{Creates, Owned};
use crate::error::{Error, Fallible};
use crate::ffi::{self, vk};
use crate::kernels::{self, Interface};
use crate::weights::WeightDevice;
use crate::{files, log::Topic};
use serde::Deserialize;
use serde_json::json;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Where the snapshot's plan leaves a tensor, in its transient region.
#[derive(Deserialize)]
struct File {
    name: String,
    /// The blob that goes before the tensor's bytes.
    header: Option<usize>,
    offset: usize,
    size: usize,
}

#[derive(Deserialize)]
struct Listing {
    files: Vec<File>,
}

struct Destination {
    folder: PathBuf,
    /// Each with its header.
    files: Vec<(File, Vec<u8>)>,
    is_saved: AtomicBool,
}

pub struct Capture {
    program: Program,
    destination: Arc<Destination>,
}

/// The tensors of one recorded dispatch.
pub struct Snapshot {
    /// Kernels work in the device's memory, from which their results are copied to `buffer`.
    _arena: Buffer,
    buffer: Buffer,
    size: u64,
    copied: Owned<vk::Event>,
    destination: Arc<Destination>,
}

/// A capture that fails does not fail the application.
fn reported<T>(result: Fallible<T>) -> Option<T> {
    result
        .inspect_err(|error| Topic::Graph.error(format_args!("cannot capture a graph's tensors: {}", error.message)))
        .ok()
}

impl Capture {
    /// One for the graph's inputs and outputs, and one for the tensors inside it that were asked for.
    pub unsafe fn start(device: &WeightDevice, graph: &Job, interface: &Interface, stores: &Stores) -> Vec<Self> {
        let Some(folder) = graph.settings.path("SCORIA_CAPTURE").filter(|_| graph.request["kind"] == "graph") else {
            return Vec::new();
        };
        let folder = folder.join(format!("graph-{}", files::unique_name()));
        graph.save(&folder);
        let ports = json!({ "kind": "snapshot", "resources": graph.request["resources"] });
        let inner = graph.settings.get("SCORIA_CAPTURE_TENSORS").map(|operators| {
            let mut request = graph.request.clone();
            (request["kind"], request["operators"]) = ("intermediates".into(), operators.into());
            Job { module: graph.module, constants: graph.constants, ..Job::new(device, graph.settings, request) }
        });
        let jobs = [Job::new(device, graph.settings, ports)].into_iter().chain(inner);
        jobs.filter_map(|job| reported(Self::new(device, &job, interface, stores, folder.clone()))).collect()
    }

    unsafe fn new(
        device: &WeightDevice,
        job: &Job,
        interface: &Interface,
        stores: &Stores,
        folder: PathBuf,
    ) -> Fallible<Self> {
        let compiled = compiler::compile(job, stores)?;
        let plan = compiled.plan(device)?;
        let Listing { files } =
            serde_json::from_slice(compiled.json()).map_err(|error| Error::failed(error.to_string()))?;
        let with_header = |file: File| {
            let header = file.header.and_then(|blob| compiled.blobs().get(blob)).cloned().unwrap_or_default();
            (file, header)
        };
        let files = files.into_iter().map(with_header).collect();
        let contents = program::contents_of(&plan, &compiled, job.constants)?;
        let program = Program::build(device, (&plan, &compiled), &contents, interface, stores)?;
        Ok(Self { program, destination: Arc::new(Destination { folder, files, is_saved: AtomicBool::new(false) }) })
    }

    pub unsafe fn prepare(&self, device: &CommandDevice, queue: vk::Queue, family: u32) -> Fallible {
        self.program.prepare(device, queue, family)
    }

    /// Records the copies, with the graph's descriptors already bound.
    pub unsafe fn record(&self, device: &Device, commands: vk::CommandBuffer) -> Option<Arc<Snapshot>> {
        if self.destination.is_saved.load(Relaxed) {
            return None;
        }
        let size = self.program.region_bytes.transient;
        let buffer = reported(Buffer::new(&device.driver, size, Access::Host))?;
        let arena = reported(Buffer::new(&device.driver, size, Access::Device))?;
        let copied = reported(vk::EventCreateInfo::default().create(&device.driver))?;
        let addresses = Regions { transient: arena.address, ..Default::default() };
        kernels::record(
            device,
            commands,
            &self.program.launches,
            &Environment { addresses, ..Default::default() },
            None,
        );
        barrier::order(device, commands, barrier::COMPUTE, barrier::COMPUTE_AND_TRANSFER);
        let region = vk::BufferCopy { src_offset: arena.offset, dst_offset: buffer.offset, size: size.max(1) };
        (device.next.cmd_copy_buffer)(commands, arena.buffer.handle, buffer.buffer.handle, 1, &region);
        barrier::order(device, commands, barrier::TRANSFER, barrier::HOST);
        (device.next.cmd_set_event)(commands, copied.handle, vk::PipelineStageFlags::ALL_COMMANDS);
        Some(Arc::new(Snapshot { _arena: arena, buffer, size, copied, destination: self.destination.clone() }))
    }
}

impl Work for Snapshot {
    unsafe fn finish(&self) -> bool {
        let Destination { folder, files, is_saved } = &*self.destination;
        let Owned { handle, driver } = &self.copied;
        let status = (driver.next.get_event_status)(driver.handle, *handle);
        if status == vk::Result::EVENT_SET && !is_saved.swap(true, Relaxed) {
            let bytes = ffi::slice(self.buffer.mapped, self.size);
            for (file, header) in files {
                let content = bytes.get(file.offset..).and_then(|rest| rest.get(..file.size));
                files::report(folder, &file.name, &[header, content.unwrap_or_default()].concat());
            }
        }
        status != vk::Result::EVENT_RESET
    }
}
