//! A session gives each graph its working memory. Runs of one session must be ordered; those of others may overlap.

use crate::error::{Check, Fallible};
use crate::objects::{Objects, Place};
use crate::pipelines::Pipelines;
use scoria_common::{ffi, vk};
use std::sync::Arc;

pub struct Session {
    /// One for each executable, and none for a shader.
    pub graphs: Vec<Option<vk::DataGraphPipelineSessionARM>>,
    _objects: Objects,
    pub pipelines: Arc<Pipelines>,
}

impl Session {
    pub unsafe fn new(pipelines: Arc<Pipelines>) -> Fallible<Self> {
        let mut objects = Objects::new(&pipelines.objects.device);
        let graphs = pipelines.workload.plan.executables.iter().zip(&pipelines.list).map(|(executable, pipeline)| {
            let session = executable.is_graph.then(|| graph_session(&mut objects, pipeline.handle));
            session.transpose().map_err(|error| format!("{}: {error}", executable.name))
        });
        Ok(Self { graphs: graphs.collect::<Fallible<_>>()?, _objects: objects, pipelines })
    }
}

unsafe fn graph_session(objects: &mut Objects, pipeline: vk::Pipeline) -> Fallible<vk::DataGraphPipelineSessionARM> {
    let device = objects.device.clone();
    let session = objects.graph_session(pipeline)?;
    let info = vk::DataGraphPipelineSessionBindPointRequirementsInfoARM { session, ..Default::default() };
    let points = ffi::ask(|count, points| (device.vk.get_session_bind_points)(device.handle, &info, count, points));
    let points = points.or_else(|code| code.check("asking for a session's memory").map(|()| Vec::new()))?;
    for vk::DataGraphPipelineSessionBindPointRequirementARM { bind_point, num_objects, .. } in points {
        for object_index in 0..num_objects {
            let which = vk::DataGraphPipelineSessionMemoryRequirementsInfoARM {
                session,
                bind_point,
                object_index,
                ..Default::default()
            };
            let mut needs = vk::MemoryRequirements2::default();
            (device.vk.get_session_requirements)(device.handle, &which, &mut needs);
            if needs.memory_requirements.size == 0 {
                continue;
            }
            let memory = objects.allocate(needs.memory_requirements, Place::Device)?.handle;
            let info = vk::BindDataGraphPipelineSessionMemoryInfoARM {
                session,
                bind_point,
                object_index,
                memory,
                ..Default::default()
            };
            (device.vk.bind_session_memory)(device.handle, 1, &info).check("binding a session's memory")?;
        }
    }
    Ok(session)
}
