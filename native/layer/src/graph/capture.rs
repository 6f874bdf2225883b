//! `SCORIA_CAPTURE`: saves a graph, its constants and the tensors of its first dispatch, for `scoria check`.
//!
//! Only the device knows what a descriptor holds when it runs. So kernels copy the tensors out, through the same
//! descriptors as the graph, and an event tells the host when they have.

use super::program::{self, Program};
use crate::cache::Stores;
use crate::command::running::Work;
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
    offset: usize,
    size: usize,
}

#[derive(Deserialize)]
struct Listing {
    files: Vec<File>,
}

struct Destination {
    folder: PathBuf,
    files: Vec<File>,
    is_saved: AtomicBool,
}

pub struct Capture {
    program: Program,
    destination: Arc<Destination>,
}

/// The tensors of one recorded dispatch.
pub struct Snapshot {
    buffer: Buffer,
    size: u64,
    copied: Owned<vk::Event>,
    destination: Arc<Destination>,
}

/// A capture that fails does not fail the application.
fn reported<T>(result: Fallible<T>) -> Option<T> {
    result
        .inspect_err(|error| Topic::Graph.error(format_args!("cannot capture a graph's inputs: {}", error.message)))
        .ok()
}

impl Capture {
    pub unsafe fn start(device: &WeightDevice, graph: &Job, interface: &Interface, stores: &Stores) -> Option<Self> {
        let folder = graph.settings.path("SCORIA_CAPTURE").filter(|_| graph.request["kind"] == "graph")?;
        let folder = folder.join(format!("graph-{}", files::unique_name()));
        graph.save(&folder);
        let job =
            Job::new(device, graph.settings, json!({ "kind": "snapshot", "resources": graph.request["resources"] }));
        reported(compiler::compile(&job, stores).and_then(|compiled| {
            let plan = compiled.plan(device)?;
            let Listing { files } =
                serde_json::from_slice(compiled.json()).map_err(|error| Error::failed(error.to_string()))?;
            let contents = program::contents_of(&plan, &compiled, graph.constants)?;
            let program = Program::build(device, (&plan, &compiled), &contents, interface, stores)?;
            Ok(Self { program, destination: Arc::new(Destination { folder, files, is_saved: AtomicBool::new(false) }) })
        }))
    }

    /// Records the copies, with the graph's descriptors already bound.
    pub unsafe fn record(&self, device: &Device, commands: vk::CommandBuffer) -> Option<Arc<Snapshot>> {
        if self.destination.is_saved.load(Relaxed) {
            return None;
        }
        let size = self.program.region_bytes.transient;
        let buffer = reported(Buffer::new(&device.driver, size, Access::Host))?;
        let copied = reported(vk::EventCreateInfo::default().create(&device.driver))?;
        let addresses = Regions { transient: buffer.address, ..Default::default() };
        kernels::record(
            device,
            commands,
            &self.program.launches,
            &Environment { addresses, ..Default::default() },
            None,
        );
        barrier::order(device, commands, barrier::COMPUTE, barrier::HOST);
        barrier::order(device, commands, barrier::COMPUTE, barrier::COMPUTE);
        (device.next.cmd_set_event)(commands, copied.handle, vk::PipelineStageFlags::ALL_COMMANDS);
        Some(Arc::new(Snapshot { buffer, size, copied, destination: self.destination.clone() }))
    }
}

impl Work for Snapshot {
    unsafe fn finish(&self) -> bool {
        let Destination { folder, files, is_saved } = &*self.destination;
        let Owned { handle, driver } = &self.copied;
        let status = (driver.next.get_event_status)(driver.handle, *handle);
        if status == vk::Result::EVENT_SET && !is_saved.swap(true, Relaxed) {
            let bytes = ffi::slice(self.buffer.mapped, self.size);
            for file in files {
                let content = bytes.get(file.offset..).and_then(|rest| rest.get(..file.size));
                files::report(folder, &file.name, content.unwrap_or_default());
            }
        }
        status != vk::Result::EVENT_RESET
    }
}
