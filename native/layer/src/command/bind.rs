//! The binding commands. Each notes what it binds for compute or for graphs, and goes on to the driver unless it is
//! for graphs alone.
#![expect(clippy::too_many_arguments, reason = "the commands' own parameters")]

use super::CommandDevice;
use super::record;
use super::state::{Constants, Descriptors, Program};
use crate::descriptor::write::{self, Write};
use crate::descriptor::{driver_point, layout::PipelineLayout};
use crate::error::Fallible;
use crate::ffi::{self, vk, vk::Handle};
use std::ffi::c_void;
use std::sync::Arc;
use vk::{CommandBuffer, PipelineBindPoint as Point, ShaderStageFlags as Stages};

/// How a command says where it binds.
#[derive(Clone, Copy)]
enum Target {
    Point(Point),
    Stages(Stages),
}

/// Notes the descriptors that `list` gives for consecutive sets.
fn note(
    device: &CommandDevice,
    commands: CommandBuffer,
    target: Target,
    layout: vk::PipelineLayout,
    first: u32,
    list: impl FnOnce(&PipelineLayout) -> Fallible<Vec<Descriptors>>,
) -> Fallible {
    let (for_compute, for_graphs, by_stage) = match target {
        Target::Point(point) => (point == Point::COMPUTE, point == Point::DATA_GRAPH_ARM, false),
        Target::Stages(stages) => {
            (stages.contains(Stages::COMPUTE), stages == Stages::ALL, stages.contains(Stages::COMPUTE))
        }
    };
    let Some(layout) = (for_compute || for_graphs).then(|| device.pipeline_layouts.get(layout)).flatten() else {
        return Ok(());
    };
    record(device, commands, |recording| {
        let state = &mut recording.state;
        for (set, descriptors) in (first..).zip(list(&layout)?) {
            if matches!(descriptors, Descriptors::Set { handle, .. } if handle.is_null()) {
                continue;
            }
            let points =
                [(for_compute, &mut state.compute), (for_graphs, &mut state.graph), (by_stage, &mut state.by_stage)];
            points
                .into_iter()
                .filter(|(binds, _)| *binds)
                .for_each(|(_, sets)| sets.bind(&layout, set, descriptors.clone()));
        }
        Ok(())
    })
}

/// A dispatch takes its pipeline from its session, so a graph pipeline need not be noted.
pub unsafe fn pipeline(
    device: &CommandDevice,
    commands: CommandBuffer,
    point: Point,
    pipeline: vk::Pipeline,
) -> Fallible {
    if point != Point::DATA_GRAPH_ARM {
        (device.next.cmd_bind_pipeline)(commands, point, pipeline);
    }
    if point == Point::COMPUTE { note_program(device, commands, Program::Pipeline(pipeline)) } else { Ok(()) }
}

pub unsafe fn shaders(
    device: &CommandDevice,
    commands: CommandBuffer,
    count: u32,
    stages: *const Stages,
    shaders: *const vk::ShaderEXT,
) -> Fallible {
    (device.next.cmd_bind_shaders)(commands, count, stages, shaders);
    let Some(index) = ffi::slice(stages, count).iter().position(|&stage| stage == Stages::COMPUTE) else {
        return Ok(());
    };
    note_program(device, commands, Program::Shader(ffi::slice(shaders, count).get(index).copied().unwrap_or_default()))
}

fn note_program(device: &CommandDevice, commands: CommandBuffer, program: Program) -> Fallible {
    record(device, commands, |recording| {
        recording.state.program = Some(program);
        Ok(())
    })
}

pub unsafe fn begin_condition(
    device: &CommandDevice,
    commands: CommandBuffer,
    info: &vk::ConditionalRenderingBeginInfoEXT,
) -> Fallible {
    (device.next.cmd_begin_conditional_rendering)(commands, info);
    note_condition(device, commands, Some(vk::ConditionalRenderingBeginInfoEXT { next: std::ptr::null(), ..*info }))
}

pub unsafe fn end_condition(device: &CommandDevice, commands: CommandBuffer) -> Fallible {
    (device.next.cmd_end_conditional_rendering)(commands);
    note_condition(device, commands, None)
}

fn note_condition(
    device: &CommandDevice,
    commands: CommandBuffer,
    condition: Option<vk::ConditionalRenderingBeginInfoEXT>,
) -> Fallible {
    record(device, commands, |recording| {
        recording.state.condition = condition;
        Ok(())
    })
}

pub unsafe fn constants(
    device: &CommandDevice,
    commands: CommandBuffer,
    layout: vk::PipelineLayout,
    stage_flags: Stages,
    offset: u32,
    size: u32,
    values: *const c_void,
) -> Fallible {
    (device.next.cmd_push_constants)(commands, layout, stage_flags, offset, size, values);
    note_constants(
        device,
        commands,
        &vk::PushConstantsInfo { layout, stage_flags, offset, size, values, ..Default::default() },
    )
}

pub unsafe fn constants2(device: &CommandDevice, commands: CommandBuffer, info: &vk::PushConstantsInfo) -> Fallible {
    (device.next.cmd_push_constants2)(commands, info);
    note_constants(device, commands, info)
}

unsafe fn note_constants(device: &CommandDevice, commands: CommandBuffer, info: &vk::PushConstantsInfo) -> Fallible {
    let Some(layout) = device.pipeline_layouts.get(info.layout) else { return Ok(()) };
    let bytes = ffi::slice(info.values.cast(), info.size).to_vec();
    record(device, commands, |recording| {
        recording.state.push(Constants { layout, stages: info.stage_flags, offset: info.offset, bytes });
        Ok(())
    })
}

/// Deals a command's dynamic offsets out to its sets.
fn list_sets(
    layout: &PipelineLayout,
    first: u32,
    handles: &[vk::DescriptorSet],
    mut offsets: &[u32],
) -> Vec<Descriptors> {
    let describe = |(set, &handle): (u32, &vk::DescriptorSet)| {
        let count = layout.set(set).filter(|_| !handle.is_null()).map_or(0, |set| set.dynamic_offsets);
        Descriptors::Set { handle, dynamic_offsets: offsets.split_off(..count).unwrap_or_default().to_vec() }
    };
    (first..).zip(handles).map(describe).collect()
}

pub unsafe fn sets(
    device: &CommandDevice,
    commands: CommandBuffer,
    point: Point,
    layout: vk::PipelineLayout,
    first: u32,
    count: u32,
    sets: *const vk::DescriptorSet,
    offset_count: u32,
    offsets: *const u32,
) -> Fallible {
    if point != Point::DATA_GRAPH_ARM {
        (device.next.cmd_bind_descriptor_sets)(commands, point, layout, first, count, sets, offset_count, offsets);
    }
    note(device, commands, Target::Point(point), layout, first, |layout| {
        Ok(list_sets(layout, first, ffi::slice(sets, count), ffi::slice(offsets, offset_count)))
    })
}

pub unsafe fn sets2(device: &CommandDevice, commands: CommandBuffer, info: &vk::BindDescriptorSetsInfo) -> Fallible {
    (device.next.cmd_bind_descriptor_sets2)(commands, info);
    note(device, commands, Target::Stages(info.stage_flags), info.layout, info.first_set, |layout| {
        let handles = ffi::slice(info.descriptor_sets, info.descriptor_set_count);
        Ok(list_sets(layout, info.first_set, handles, ffi::slice(info.dynamic_offsets, info.dynamic_offset_count)))
    })
}

unsafe fn list_pushed(device: &CommandDevice, writes: &[vk::WriteDescriptorSet]) -> Fallible<Vec<Descriptors>> {
    let writes = writes.iter().map(|write| Write::copy_of(device, write).map(Arc::new)).collect::<Fallible<_>>()?;
    Ok(vec![Descriptors::Pushed(writes)])
}

pub unsafe fn push(
    device: &CommandDevice,
    commands: CommandBuffer,
    point: Point,
    layout: vk::PipelineLayout,
    set: u32,
    count: u32,
    writes: *const vk::WriteDescriptorSet,
) -> Fallible {
    let writes = ffi::slice(writes, count);
    note(device, commands, Target::Point(point), layout, set, |_| list_pushed(device, writes))?;
    if point == Point::DATA_GRAPH_ARM {
        return Ok(());
    }
    write::translated(device, writes, |writes| {
        (device.next.cmd_push_descriptor_set)(commands, point, layout, set, count, writes.as_ptr())
    })
}

pub unsafe fn push2(device: &CommandDevice, commands: CommandBuffer, info: &vk::PushDescriptorSetInfo) -> Fallible {
    let writes = ffi::slice(info.descriptor_writes, info.descriptor_write_count);
    note(device, commands, Target::Stages(info.stage_flags), info.layout, info.set, |_| list_pushed(device, writes))?;
    write::translated(device, writes, |writes| {
        (device.next.cmd_push_descriptor_set2)(
            commands,
            &vk::PushDescriptorSetInfo { descriptor_writes: writes.as_ptr(), ..*info },
        );
    })
}

/// Pushes a template's descriptors as plain writes, if the layer has to see them. Returns whether it did.
unsafe fn push_expanded(
    device: &CommandDevice,
    commands: CommandBuffer,
    info: &vk::PushDescriptorSetWithTemplateInfo,
) -> Fallible<bool> {
    let template = device.templates.get(info.descriptor_update_template);
    let Some(template) =
        template.filter(|template| template.has_tensors || driver_point(template.point) == Point::COMPUTE)
    else {
        return Ok(false);
    };
    let owners = template.expand(device, vk::DescriptorSet::null(), info.data);
    let writes: Vec<_> = owners.iter().map(|write| write.raw).collect();
    push(device, commands, template.point, info.layout, info.set, writes.len() as u32, writes.as_ptr())?;
    Ok(true)
}

pub unsafe fn push_template(
    device: &CommandDevice,
    commands: CommandBuffer,
    template: vk::DescriptorUpdateTemplate,
    layout: vk::PipelineLayout,
    set: u32,
    data: *const c_void,
) -> Fallible {
    let info = vk::PushDescriptorSetWithTemplateInfo {
        descriptor_update_template: template,
        layout,
        set,
        data,
        ..Default::default()
    };
    if !push_expanded(device, commands, &info)? {
        (device.next.cmd_push_descriptor_set_with_template)(commands, template, layout, set, data);
    }
    Ok(())
}

pub unsafe fn push_template2(
    device: &CommandDevice,
    commands: CommandBuffer,
    info: &vk::PushDescriptorSetWithTemplateInfo,
) -> Fallible {
    if !push_expanded(device, commands, info)? {
        (device.next.cmd_push_descriptor_set_with_template2)(commands, info);
    }
    Ok(())
}

unsafe fn list_buffers(count: u32, indices: *const u32, offsets: *const u64) -> Fallible<Vec<Descriptors>> {
    let pairs = ffi::slice(indices, count).iter().zip(ffi::slice(offsets, count));
    Ok(pairs.map(|(&index, &offset)| Descriptors::Buffer { index, offset }).collect())
}

pub unsafe fn buffer_offsets(
    device: &CommandDevice,
    commands: CommandBuffer,
    point: Point,
    layout: vk::PipelineLayout,
    first: u32,
    count: u32,
    indices: *const u32,
    offsets: *const u64,
) -> Fallible {
    if point != Point::DATA_GRAPH_ARM {
        (device.next.cmd_set_descriptor_buffer_offsets)(commands, point, layout, first, count, indices, offsets);
    }
    note(device, commands, Target::Point(point), layout, first, |_| list_buffers(count, indices, offsets))
}

pub unsafe fn buffer_offsets2(
    device: &CommandDevice,
    commands: CommandBuffer,
    info: &vk::SetDescriptorBufferOffsetsInfoEXT,
) -> Fallible {
    (device.next.cmd_set_descriptor_buffer_offsets2)(commands, info);
    note(device, commands, Target::Stages(info.stage_flags), info.layout, info.first_set, |_| {
        list_buffers(info.set_count, info.buffer_indices, info.offsets)
    })
}

pub unsafe fn samplers(
    device: &CommandDevice,
    commands: CommandBuffer,
    point: Point,
    layout: vk::PipelineLayout,
    set: u32,
) -> Fallible {
    if point != Point::DATA_GRAPH_ARM {
        (device.next.cmd_bind_descriptor_buffer_embedded_samplers)(commands, point, layout, set);
    }
    note(device, commands, Target::Point(point), layout, set, |_| Ok(vec![Descriptors::EmbeddedSamplers]))
}

pub unsafe fn samplers2(
    device: &CommandDevice,
    commands: CommandBuffer,
    info: &vk::BindDescriptorBufferEmbeddedSamplersInfoEXT,
) -> Fallible {
    (device.next.cmd_bind_descriptor_buffer_embedded_samplers2)(commands, info);
    note(device, commands, Target::Stages(info.stage_flags), info.layout, info.set, |_| {
        Ok(vec![Descriptors::EmbeddedSamplers])
    })
}
