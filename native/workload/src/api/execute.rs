//! Devices, and running workloads on them.

use super::describe::GivenCode;
use super::{Text, boxed, guard, present, release, share, shared};
use crate::allocation::Bound;
use crate::bindings::Bindings;
use crate::device::{Device, Handles};
use crate::error::{Fallible, require};
use crate::execution::Execution;
use crate::instance::{self, Wishes};
use crate::objects::{Objects, Place};
use crate::pipelines::Pipelines;
use crate::session::Session;
use crate::workload::Workload;
use scoria_common::ffi;
use scoria_common::vk::{self, Handle};
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;

#[repr(C)]
struct DeviceWishes {
    extensions: *const *const c_char,
    extension_count: usize,
    features: *mut c_void,
    layer_folder: Text,
}

#[repr(C)]
struct ModuleCode {
    module: u32,
    code: GivenCode,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_create_device(
    find: Option<vk::PFN_vkGetInstanceProcAddr>,
    wishes: Option<&DeviceWishes>,
    out: Option<&mut MaybeUninit<Handles>>,
) -> bool {
    let created = guard(|| {
        let (wishes, out) = (present(wishes)?, present(out)?);
        let names = ffi::slice(wishes.extensions, wishes.extension_count);
        require!(!names.contains(&ptr::null()), "the name of an extension is null");
        let wishes = Wishes {
            extensions: names.iter().map(|&name| CStr::from_ptr(name)).collect(),
            features: wishes.features,
            layer_folder: Some(wishes.layer_folder.path()).filter(|path| !path.as_os_str().is_empty()),
        };
        out.write(instance::open(present(find)?, wishes)?);
        Ok(())
    });
    created.is_some()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_context_create(
    find: Option<vk::PFN_vkGetInstanceProcAddr>,
    handles: Option<&Handles>,
    queue: vk::Queue,
) -> *const Device {
    shared(|| Device::wrap(present(find)?, present(handles)?, queue))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_context_release(device: *const Device) {
    release(device);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_allocation_create(
    device: *const Device,
    workload: Option<&Workload>,
    index: u32,
    kind: u32,
    is_host_visible: bool,
    out: Option<&mut MaybeUninit<Bound>>,
) -> Option<Box<Objects>> {
    boxed(|| {
        let resource = present(workload)?.public_resource(index)?;
        resource.expect_kind(kind)?;
        let mut objects = Objects::new(&share(device)?);
        present(out)?.write(objects.allocation(resource, if is_host_visible { Place::Host } else { Place::Device })?);
        Ok(objects)
    })
}

#[unsafe(no_mangle)]
extern "C" fn scoria_workload_allocation_release(_: Option<Box<Objects>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_pipelines_create(
    device: *const Device,
    workload: *const Workload,
    modules: *const ModuleCode,
    module_count: usize,
    cache: vk::PipelineCache,
) -> *const Pipelines {
    shared(|| {
        let workload = share(workload)?;
        let given = ffi::slice(modules, module_count).iter().map(|ModuleCode { module, code }| {
            require!((*module as usize) < workload.plan.modules.len(), "there is no module {module}");
            Ok((*module as usize, code.copy()?))
        });
        let given = given.collect::<Fallible<_>>()?;
        Pipelines::new(&share(device)?, workload, &given, cache)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_pipelines_release(pipelines: *const Pipelines) {
    release(pipelines);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_session_create(pipelines: *const Pipelines) -> *const Session {
    shared(|| Session::new(share(pipelines)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_session_release(session: *const Session) {
    release(session);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_bindings_create(session: *const Session) -> Option<Box<Bindings>> {
    boxed(|| share(session).map(Bindings::new))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_bindings_bind(
    bindings: Option<&mut Bindings>,
    workload: Option<&Workload>,
    index: u32,
    kind: u32,
    bound: Option<&Bound>,
) -> bool {
    guard(|| present(bindings)?.bind(present(workload)?, index, kind, *present(bound)?)).is_some()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_bindings_push(
    bindings: Option<&mut Bindings>,
    data: *const u8,
    size: usize,
) -> bool {
    let pushed = guard(|| {
        require!(size == 0 || !data.is_null(), "the push constants are null");
        present(bindings)?.push(ffi::slice(data, size))
    });
    pushed.is_some()
}

#[unsafe(no_mangle)]
extern "C" fn scoria_workload_bindings_release(_: Option<Box<Bindings>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_execution_create(
    session: *const Session,
    bindings: Option<&Bindings>,
) -> Option<Box<Execution>> {
    boxed(|| {
        let bindings = present(bindings)?;
        require!(ptr::eq(session, &*bindings.session), "this binding set belongs to another session");
        Execution::new(bindings)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_execution_run(execution: Option<&mut Execution>) -> bool {
    guard(|| present(execution)?.run()).is_some()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_execution_record(
    execution: Option<&Execution>,
    target: vk::CommandBuffer,
) -> bool {
    let recorded = guard(|| {
        require!(!target.is_null(), "the command buffer is null");
        present(execution)?.record(target);
        Ok(())
    });
    recorded.is_some()
}

#[unsafe(no_mangle)]
extern "C" fn scoria_workload_execution_release(_: Option<Box<Execution>>) {}
