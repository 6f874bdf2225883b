//! A loaded workload: its plan, and the bytes that the plan points into. It needs no device.

use crate::error::Fallible;
use crate::plan::{Plan, Resource};
use crate::planner;
use crate::source::Source;
use scoria_common::{ffi, vk};
use serde_json::{Value, json};
use std::sync::Arc;

/// What a description says of its one pipeline, and a VGF cannot.
#[derive(Clone, Default)]
pub struct PipelineSettings {
    pub identifier: Vec<u8>,
    pub flags: u64,
    pub specialization_entries: Vec<vk::SpecializationMapEntry>,
    pub specialization_data: Vec<u8>,
}

impl PipelineSettings {
    pub fn specialization_json(&self) -> Value {
        let entries = self.specialization_entries.iter();
        let entries =
            entries.map(|entry| json!({ "id": entry.constant_id, "offset": entry.offset, "size": entry.size }));
        json!({ "entries": entries.collect::<Vec<_>>(), "data": self.specialization_data })
    }

    /// The result points into `self`.
    pub fn specialization(&self) -> Option<vk::SpecializationInfo> {
        (!self.specialization_entries.is_empty()).then_some(vk::SpecializationInfo {
            map_entry_count: self.specialization_entries.len() as u32,
            map_entries: self.specialization_entries.as_ptr(),
            data_size: self.specialization_data.len(),
            data: self.specialization_data.as_ptr().cast(),
        })
    }
}

pub struct Workload {
    pub plan: Plan,
    pub sources: Arc<[Source]>,
    pub settings: PipelineSettings,
    /// Null for a VGF.
    description: Value,
}

impl Workload {
    pub fn load(
        sources: Arc<[Source]>,
        description: Value,
        settings: PipelineSettings,
        input_shapes: Value,
    ) -> Fallible<Self> {
        let request = json!({ "kind": "load", "description": description, "inputShapes": input_shapes });
        let (mut plan, blobs) = planner::ask::<Plan>(&request, &sources)?;
        plan.modules.iter_mut().zip(blobs).for_each(|(module, blob)| module.code.spirv = ffi::words_of(&blob));
        Ok(Self { plan, sources, settings, description })
    }

    /// Starts again from the model as it was first given, so the shapes replace any earlier ones.
    pub fn with_input_shapes(&self, input_shapes: Value) -> Fallible<Self> {
        Self::load(self.sources.clone(), self.description.clone(), self.settings.clone(), input_shapes)
    }

    /// One that the application binds.
    pub fn public_resource(&self, index: u32) -> Fallible<&Resource> {
        let public = &self.plan.resources[..self.plan.public_count];
        public.get(index as usize).ok_or_else(|| format!("there is no resource {index}: there are {}", public.len()))
    }
}
