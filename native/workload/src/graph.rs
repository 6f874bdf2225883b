//! Makes the pipeline of a graph.

use crate::device::Device;
use crate::error::{Check, Fallible, require};
use crate::pipelines::Stage;
use crate::plan::Executable;
use crate::tensor::Description;
use crate::workload::Workload;
use scoria_common::vk::{self, Handle};
use std::ptr;

/// Without a stage, the workload's identifier names a pipeline that the driver or the cache already has.
pub unsafe fn create(
    device: &Device,
    workload: &Workload,
    executable: &Executable,
    stage: Option<Stage>,
    layout: vk::PipelineLayout,
    cache: vk::PipelineCache,
) -> Fallible<vk::Pipeline> {
    require!(device.vk.create_graph_pipelines.exists(), "the device was created without VK_ARM_data_graph");
    let settings = &workload.settings;
    let flags = vk::PipelineCreateFlags2::from_bits_truncate(settings.flags);
    let info = vk::DataGraphPipelineCreateInfoARM { flags, layout, ..Default::default() };
    let Some(stage) = stage else {
        let identifier = vk::DataGraphPipelineIdentifierCreateInfoARM {
            identifier_size: settings.identifier.len() as u32,
            identifier: settings.identifier.as_ptr(),
            ..Default::default()
        };
        let flags = flags | vk::PipelineCreateFlags2::FAIL_ON_PIPELINE_COMPILE_REQUIRED;
        let next = ptr::from_ref(&identifier).cast();
        return finish(device, &vk::DataGraphPipelineCreateInfoARM { next, flags, ..info }, cache);
    };

    let resource_of = |index: u32| &workload.plan.resources[index as usize];
    let tensors = Vec::from_iter(executable.bindings.iter().map(|each| Description::of(resource_of(each.resource), 0)));
    let resources = Vec::from_iter(executable.bindings.iter().zip(&tensors).map(|(each, tensor)| {
        vk::DataGraphPipelineResourceInfoARM {
            next: ptr::from_ref(tensor).cast(),
            descriptor_set: each.set,
            binding: each.binding,
            ..Default::default()
        }
    }));

    let planned = &executable.constants;
    let data = planned.iter().map(|each| workload.sources[each.source].read(each.offset, each.length));
    let data = data.collect::<Fallible<Vec<_>>>()?;
    let sparsities = Vec::from_iter(planned.iter().map(|each| {
        each.sparse_axis.map(|dimension| vk::DataGraphPipelineConstantTensorSemiStructuredSparsityInfoARM {
            dimension,
            zero_count: 2,
            group_size: 4,
            ..Default::default()
        })
    }));
    let descriptions = Vec::from_iter(planned.iter().zip(&sparsities).map(|(each, sparsity)| {
        let mut description =
            Description::new(each.format, &each.shape, &[], vk::TensorUsageFlagsARM::DATA_GRAPH.bits());
        description.next = sparsity.as_ref().map_or(ptr::null(), |sparsity| ptr::from_ref(sparsity).cast());
        description
    }));
    let constants = Vec::from_iter((0..planned.len()).map(|index| vk::DataGraphPipelineConstantARM {
        next: ptr::from_ref(&descriptions[index]).cast(),
        id: planned[index].id,
        constant_data: data[index].as_ptr().cast(),
        ..Default::default()
    }));

    let specialization = settings.specialization();
    let module = vk::DataGraphPipelineShaderModuleCreateInfoARM {
        module: stage.module,
        name: stage.entry_point.as_ptr(),
        specialization_info: specialization.as_ref().map_or(ptr::null(), ptr::from_ref),
        constant_count: constants.len() as u32,
        constants: if constants.is_empty() { ptr::null() } else { constants.as_ptr() },
        ..Default::default()
    };
    let next = ptr::from_ref(&module).cast();
    let (resource_info_count, resource_infos) = (resources.len() as u32, resources.as_ptr());
    finish(device, &vk::DataGraphPipelineCreateInfoARM { next, resource_info_count, resource_infos, ..info }, cache)
}

unsafe fn finish(
    device: &Device,
    info: &vk::DataGraphPipelineCreateInfoARM,
    cache: vk::PipelineCache,
) -> Fallible<vk::Pipeline> {
    let mut pipeline = vk::Pipeline::null();
    let result =
        (device.vk.create_graph_pipelines)(device.handle, Handle::null(), cache, 1, info, ptr::null(), &mut pipeline);
    require!(result != vk::Result::PIPELINE_COMPILE_REQUIRED, "its pipeline is in no cache, and may not be compiled");
    result.check("creating its pipeline").map_err(|error| device.reason_for_refusal().unwrap_or(error))?;
    Ok(pipeline)
}
