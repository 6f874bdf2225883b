//! `vkCmdDispatchDataGraphARM`: replays a plan at the compute bind point.

use super::{Pipeline, capture::Snapshot, profile::Timing, session::Session};
use crate::command::{self, CommandDevice, state::State};
use crate::compiler::plan::{Environment, Regions};
use crate::device::Device;
use crate::driver::buffer::REGION_ALIGNMENT;
use crate::error::{Error, Fallible};
use crate::ffi::{chain, object::Object, vk};
use crate::kernels;
use std::sync::{Arc, Weak};

/// What submitting a recorded dispatch involves.
struct Dispatch {
    pipeline: Weak<Pipeline>,
    timing: Option<Arc<Timing>>,
    snapshots: Vec<Arc<Snapshot>>,
}

fn destroyed() -> Error {
    Error::invalid("a dispatch's pipeline has been destroyed")
}

impl command::Dispatch for Dispatch {
    unsafe fn before_submit(&self, device: &CommandDevice, queue: vk::Queue, family: u32) -> Fallible {
        let pipeline = self.pipeline.upgrade().ok_or_else(destroyed)?;
        if let (Some(profile), Some(timing)) = (&pipeline.profile, &self.timing) {
            profile.rearm(timing);
        }
        pipeline.captures.iter().try_for_each(|capture| capture.prepare(device, queue, family))?;
        pipeline.program.prepare(device, queue, family)
    }

    fn is_observed(&self) -> bool {
        self.timing.is_some() || !self.snapshots.is_empty()
    }

    fn after_submit(&self, device: &CommandDevice, submission: u64) {
        if let (Some(pipeline), Some(timing)) = (self.pipeline.upgrade(), &self.timing) {
            pipeline.profile.iter().for_each(|profile| profile.expect(timing, submission));
        }
        self.snapshots.iter().for_each(|snapshot| device.running.add(snapshot.clone()));
    }
}

unsafe fn environment(
    pipeline: &Pipeline,
    session: &Session,
    info: *const vk::DataGraphPipelineDispatchInfoARM,
) -> Fallible<Environment> {
    let flow = info.as_ref().and_then(|info| chain::find::<vk::DataGraphPipelineOpticalFlowDispatchInfoARM>(info.next));
    let (mut flags, hint) = flow.map_or((0, 0), |flow| (flow.flags, flow.mean_flow_l1_norm_hint));
    let transient = session.transient.address()?;
    let persistent = match &session.cache {
        Some(cache) => cache.address()?,
        None => {
            // Nothing survives in transient memory.
            flags = vk::OPTICAL_FLOW_EXECUTE_DISABLE_TEMPORAL_HINTS;
            transient + pipeline.program.region_bytes.transient.next_multiple_of(REGION_ALIGNMENT)
        }
    };
    let addresses = Regions { transient, persistent, ..Regions::default() };
    Ok(Environment { addresses, flags, hint, session: session.serial })
}

unsafe fn bind_sets(device: &Device, commands: vk::CommandBuffer, pipeline: &Pipeline, state: &State) -> Fallible {
    for &set in &pipeline.sets {
        let descriptors = state.graph.get(set, &pipeline.layout).or_else(|| state.by_stage.get(set, &pipeline.layout));
        let descriptors = descriptors.ok_or_else(|| {
            Error::invalid(format!("the data-graph bind point has no set {set} that suits the pipeline's layout"))
        })?;
        descriptors.bind(device, commands, pipeline.program.layout.object.handle, set);
    }
    Ok(())
}

pub unsafe fn dispatch(
    device: &CommandDevice,
    commands: vk::CommandBuffer,
    session: vk::DataGraphPipelineSessionARM,
    info: *const vk::DataGraphPipelineDispatchInfoARM,
) -> Fallible {
    command::record(device, commands, |recording| {
        let session = session.value()?;
        let pipeline = session.pipeline.upgrade().ok_or_else(destroyed)?;
        let environment = environment(&pipeline, session, info)?;
        let dispatch = recording.state.lend(device, commands, || -> Fallible<_> {
            bind_sets(device, commands, &pipeline, &recording.state)?;
            let snapshots = pipeline.captures.iter().filter_map(|capture| capture.record(device, commands)).collect();
            let timing = pipeline
                .profile
                .as_ref()
                .map(|profile| profile.begin(device, commands, recording.family))
                .transpose()?
                .flatten();
            let timestamps = timing.as_ref().map(|timing| timing.pool.handle);
            kernels::record(device, commands, &pipeline.program.launches, &environment, timestamps);
            Ok(Dispatch { pipeline: session.pipeline.clone(), timing, snapshots })
        })?;
        recording.dispatches.push(Arc::new(dispatch));
        Ok(())
    })
}
