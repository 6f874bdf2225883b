//! A workload's pipelines on one device. Any number of sessions can share them.

use crate::device::Device;
use crate::error::{Check, Fallible, require};
use crate::objects::Objects;
use crate::plan::{Code, Executable, MISSING, SPIRV, TENSOR};
use crate::source::Source;
use crate::workload::Workload;
use crate::{graph, planner, shader_source};
use scoria_common::vk::{self, Handle};
use serde::Deserialize;
use serde_json::json;
use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Arc;

pub struct Pipeline {
    pub handle: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    /// One for each set up to the highest that is used.
    pub set_layouts: Vec<vk::DescriptorSetLayout>,
    pub push_constant_bytes: u32,
}

pub struct Pipelines {
    pub workload: Arc<Workload>,
    /// One for each executable.
    pub list: Vec<Pipeline>,
    pub objects: Objects,
}

/// What the planner found in a module.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Interface {
    entry_point: String,
    push_constant_bytes: u32,
}

pub struct Stage<'a> {
    pub module: vk::ShaderModule,
    pub entry_point: &'a CStr,
}

impl Pipelines {
    /// `given` is code by the index of its module.
    pub unsafe fn new(
        device: &Arc<Device>,
        workload: Arc<Workload>,
        given: &HashMap<usize, Code>,
        cache: vk::PipelineCache,
    ) -> Fallible<Self> {
        let plan = &workload.plan;
        if let Some(problem) = &plan.problem {
            return Err(problem.clone());
        }
        if plan.resources.iter().any(|resource| resource.kind == TENSOR) {
            device.expect_tensors()?;
        }
        let mut pipelines = Self { workload: workload.clone(), list: Vec::new(), objects: Objects::new(device) };
        for executable in &plan.executables {
            let code = given.get(&executable.module).unwrap_or(&plan.modules[executable.module].code);
            let pipeline = pipelines.create(executable, code, cache);
            pipelines.list.push(pipeline.map_err(|error| format!("{}: {error}", executable.name))?);
        }
        Ok(pipelines)
    }

    /// The size that the application gives. Each shader takes as many of the first bytes as it has room for.
    pub fn push_constant_bytes(&self) -> usize {
        self.list.iter().map(|pipeline| pipeline.push_constant_bytes as usize).max().unwrap_or(0)
    }

    unsafe fn create(&mut self, executable: &Executable, code: &Code, cache: vk::PipelineCache) -> Fallible<Pipeline> {
        let (device, workload) = (self.objects.device.clone(), self.workload.clone());
        let module = &workload.plan.modules[executable.module];
        let words = match code.kind {
            MISSING if executable.is_graph && !workload.settings.identifier.is_empty() => None,
            MISSING => return Err(format!("the module {} is a placeholder, and was given no code", module.name)),
            SPIRV => Some(code.spirv.clone()),
            _ if executable.is_graph => return Err("a graph's code must be SPIR-V".into()),
            _ => Some(shader_source::compile(code, &module.entry_point)?),
        };
        let interface =
            words.as_ref().map(|words| inspect(&workload, executable, words)).transpose()?.unwrap_or_default();
        let declared = if executable.is_graph { 0 } else { executable.push_constant_bytes.next_multiple_of(4) };
        let mut pipeline = self.layouts(executable, declared.max(interface.push_constant_bytes))?;

        let explain = |error| device.reason_for_refusal().unwrap_or(error);
        let entry_point = CString::new(interface.entry_point).map_err(|_| "its entry point's name is invalid")?;
        let mut scratch = Objects::new(&device);
        let stage = match &words {
            Some(words) => {
                let (code_size, code) = (size_of_val(words.as_slice()), words.as_ptr());
                let info = vk::ShaderModuleCreateInfo { code_size, code, ..Default::default() };
                let commands = (*device.vk.create_shader_module, *device.vk.destroy_shader_module);
                let module = scratch.create(commands, &info, "creating a shader module").map_err(explain)?;
                Some(Stage { module, entry_point: &entry_point })
            }
            None => None,
        };
        let handle = match stage {
            Some(stage) if !executable.is_graph => {
                compute(&device, &workload, executable, stage, pipeline.layout, cache)
            }
            _ => graph::create(&device, &workload, executable, stage, pipeline.layout, cache),
        };
        pipeline.handle = self.objects.adopt(handle?, *device.vk.destroy_pipeline);
        Ok(pipeline)
    }

    unsafe fn layouts(&mut self, executable: &Executable, push_constant_bytes: u32) -> Fallible<Pipeline> {
        let device = self.objects.device.clone();
        let (most_sets, most_bytes) = (device.limits.max_bound_descriptor_sets, device.limits.max_push_constants_size);
        let set_count = executable.bindings.iter().map(|each| each.set.saturating_add(1)).max().unwrap_or(0);
        require!(set_count <= most_sets, "it uses set {}, and the device has {most_sets} sets", set_count - 1);
        require!(
            push_constant_bytes <= most_bytes,
            "it has {push_constant_bytes} bytes of push constants, and the device allows {most_bytes}"
        );
        let stage_flags = if executable.is_graph { vk::ShaderStageFlags::ALL } else { vk::ShaderStageFlags::COMPUTE };
        let mut set_layouts = Vec::new();
        for set in 0..set_count {
            let slots = executable.bindings.iter().filter(|each| each.set == set);
            let slots = Vec::from_iter(slots.map(|each| vk::DescriptorSetLayoutBinding {
                binding: each.binding,
                descriptor_type: self.workload.plan.resources[each.resource as usize].descriptor_type(),
                descriptor_count: 1,
                stage_flags,
                ..Default::default()
            }));
            let (binding_count, bindings) = (slots.len() as u32, slots.as_ptr());
            let info = vk::DescriptorSetLayoutCreateInfo { binding_count, bindings, ..Default::default() };
            let commands = (*device.vk.create_set_layout, *device.vk.destroy_set_layout);
            set_layouts.push(self.objects.create(commands, &info, "creating a set layout")?);
        }
        let range = vk::PushConstantRange { stage_flags, offset: 0, size: push_constant_bytes };
        let info = vk::PipelineLayoutCreateInfo {
            set_layout_count: set_count,
            set_layouts: set_layouts.as_ptr(),
            push_constant_range_count: (push_constant_bytes > 0).into(),
            push_constant_ranges: &range,
            ..Default::default()
        };
        let commands = (*device.vk.create_pipeline_layout, *device.vk.destroy_pipeline_layout);
        let layout = self.objects.create(commands, &info, "creating a pipeline layout")?;
        Ok(Pipeline { handle: vk::Pipeline::null(), layout, set_layouts, push_constant_bytes })
    }
}

fn inspect(workload: &Workload, executable: &Executable, words: &[u32]) -> Fallible<Interface> {
    let bindings = executable.bindings.iter().map(|each| {
        let resource = &workload.plan.resources[each.resource as usize];
        json!({
            "set": each.set,
            "binding": each.binding,
            "name": resource.name,
            "descriptorType": resource.descriptor_type,
            "byteSize": resource.byte_size,
        })
    });
    let request = json!({
        "kind": "module",
        "isGraph": executable.is_graph,
        "entryPoint": workload.plan.modules[executable.module].entry_point,
        "specialization": workload.settings.specialization_json(),
        "bindings": bindings.collect::<Vec<_>>(),
    });
    Ok(planner::ask(&request, &[Source::Words(words.into())].into())?.0)
}

unsafe fn compute(
    device: &Device,
    workload: &Workload,
    Executable { groups, .. }: &Executable,
    stage: Stage,
    layout: vk::PipelineLayout,
    cache: vk::PipelineCache,
) -> Fallible<vk::Pipeline> {
    let most = device.limits.max_compute_work_group_count;
    let fits = groups.iter().zip(most).all(|(&count, most)| count <= most);
    require!(fits, "it dispatches {groups:?} workgroups, and the device allows {most:?}");
    let specialization = workload.settings.specialization();
    let stage = vk::PipelineShaderStageCreateInfo {
        stage: vk::ShaderStageFlags::COMPUTE,
        module: stage.module,
        name: stage.entry_point.as_ptr(),
        specialization_info: specialization.as_ref().map_or(ptr::null(), ptr::from_ref),
        ..Default::default()
    };
    let info = vk::ComputePipelineCreateInfo { stage, layout, base_pipeline_index: -1, ..Default::default() };
    let mut pipeline = vk::Pipeline::null();
    let result = (device.vk.create_compute_pipelines)(device.handle, cache, 1, &info, ptr::null(), &mut pipeline);
    result.check("creating its pipeline").map(|()| pipeline)
}
