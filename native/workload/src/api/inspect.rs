//! Looking into workloads. What these calls give points into the workload.

use super::describe::{Requirements, Settings};
use super::{Span, Text, guard, present};
use crate::plan::{BUFFER, Binding, IMAGE, MISSING, TENSOR};
use crate::workload::Workload;
use std::mem::MaybeUninit;

#[repr(C)]
#[derive(Default)]
struct Counts {
    resources: u32,
    modules: u32,
    executables: u32,
}

#[repr(C)]
struct ResourceInfo {
    name: Text,
    access: u32,
    is_aliased: bool,
    problem: Text,
    requirements: Requirements,
}

#[repr(C)]
struct ModuleInfo {
    name: Text,
    entry_point: Text,
    code_kind: u32,
    is_placeholder: bool,
}

#[repr(C)]
struct ExecutableInfo {
    name: Text,
    is_graph: bool,
    module: u32,
    bindings: Span<Binding>,
    settings: Settings,
}

#[unsafe(no_mangle)]
extern "C" fn scoria_workload_get_counts(workload: Option<&Workload>) -> Counts {
    workload.map_or_else(Counts::default, |Workload { plan, .. }| Counts {
        resources: plan.public_count as u32,
        modules: plan.modules.len() as u32,
        executables: plan.executables.len() as u32,
    })
}

#[unsafe(no_mangle)]
extern "C" fn scoria_workload_get_resource(
    workload: Option<&Workload>,
    index: u32,
    out: Option<&mut MaybeUninit<ResourceInfo>>,
) -> bool {
    let found = guard(|| {
        let resource = present(workload)?.public_resource(index)?;
        let usage_if = |kind| if resource.kind == kind { resource.usage } else { 0 };
        let requirements = Requirements {
            kind: resource.kind,
            descriptor_type: resource.descriptor_type,
            format: resource.format,
            element_count: resource.element_count,
            needs_memory: resource.needs_memory,
            tensor_usage: usage_if(TENSOR).into(),
            shape: Span::new(&resource.shape),
            strides: Span::new(&resource.strides),
            buffer_usage: usage_if(BUFFER),
            byte_size: resource.byte_size,
            image_usage: usage_if(IMAGE),
            extent: resource.extent,
            layout: resource.layout,
            range: resource.range,
            has_sampler: resource.sampler.is_some(),
            sampler: resource.sampler.unwrap_or_default(),
        };
        present(out)?.write(ResourceInfo {
            name: Text::new(&resource.name),
            access: resource.access,
            is_aliased: resource.is_aliased,
            problem: Text::new(resource.problem.as_deref().unwrap_or_default()),
            requirements,
        });
        Ok(())
    });
    found.is_some()
}

#[unsafe(no_mangle)]
extern "C" fn scoria_workload_get_module(
    workload: Option<&Workload>,
    index: u32,
    out: Option<&mut MaybeUninit<ModuleInfo>>,
) -> bool {
    let found = guard(|| {
        let Workload { plan, .. } = present(workload)?;
        let module = plan.modules.get(index as usize).ok_or_else(|| format!("there is no module {index}"))?;
        present(out)?.write(ModuleInfo {
            name: Text::new(&module.name),
            entry_point: Text::new(&module.entry_point),
            code_kind: module.code.kind,
            is_placeholder: module.code.kind == MISSING,
        });
        Ok(())
    });
    found.is_some()
}

#[unsafe(no_mangle)]
extern "C" fn scoria_workload_get_executable(
    workload: Option<&Workload>,
    index: u32,
    out: Option<&mut MaybeUninit<ExecutableInfo>>,
) -> bool {
    let found = guard(|| {
        let Workload { plan, settings, .. } = present(workload)?;
        let executable =
            plan.executables.get(index as usize).ok_or_else(|| format!("there is no executable {index}"))?;
        present(out)?.write(ExecutableInfo {
            name: Text::new(&executable.name),
            is_graph: executable.is_graph,
            module: executable.module as u32,
            bindings: Span::new(&executable.bindings),
            settings: Settings {
                identifier: Span::new(&settings.identifier),
                flags: settings.flags,
                specialization_entries: Span::new(&settings.specialization_entries),
                specialization_data: Span::new(&settings.specialization_data),
            },
        });
        Ok(())
    });
    found.is_some()
}
