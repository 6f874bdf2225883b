//! Applications' SPIR-V. A graph is kept for its pipeline, and a shader that uses tensors is rewritten. A glance at
//! the capabilities tells both from an ordinary shader, which goes to the driver untouched.

use crate::cache::Stores;
use crate::compiler::{self, Job};
use crate::device::{Device, extends};
use crate::driver::owned::{Creates, Owned, module_info};
use crate::error::{Error, Fallible, require};
use crate::ffi::{self, chain::Chain, vk, vk::Handle};
use crate::kernels::PLACEHOLDER;
use crate::supplied::maintenance5::narrow_pipeline_flags;
use crate::table::Table;
use crate::tensor::TensorDevice;
use serde_json::json;
use std::borrow::Cow;

extends! {
    ShaderDevice(TensorDevice) {
        pub graph_modules: Table<vk::ShaderModule, [u32]>,
    }
}

const HEADER_WORDS: usize = 5;

const OP_ENTRY_POINT: u32 = 15;
const OP_CAPABILITY: u32 = 17;
const TENSOR_CAPABILITIES: std::ops::RangeInclusive<u32> = 4174..=4176;
const GRAPH_CAPABILITY: u32 = 4191;
const REPLICATED_COMPOSITES_CAPABILITY: u32 = 6024;

/// The opcode and operands of each instruction, up to the first malformed one.
fn instructions(module: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let mut rest = module.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        let first = *rest.first()?;
        let operands = rest.split_off(..(first >> 16) as usize)?.get(1..)?;
        Some((first & 0xffff, operands))
    })
}

fn declares(module: &[u32], wanted: impl Fn(u32) -> bool) -> bool {
    let capabilities = instructions(module).take_while(|(opcode, _)| *opcode == OP_CAPABILITY);
    capabilities.flat_map(|(_, operands)| operands).any(|&capability| wanted(capability))
}

fn is_graph(module: &[u32]) -> bool {
    declares(module, |capability| capability == GRAPH_CAPABILITY)
}

/// The module that the driver gets.
fn for_driver<'a>(device: &Device, module: &'a [u32]) -> Fallible<Cow<'a, [u32]>> {
    let is_ours = declares(module, |capability| match capability {
        REPLICATED_COMPOSITES_CAPABILITY => device.supplied.replicated_composites,
        _ => capability == GRAPH_CAPABILITY || TENSOR_CAPABILITIES.contains(&capability),
    });
    if !is_ours {
        return Ok(Cow::Borrowed(module));
    }
    if !instructions(module).any(|(opcode, _)| opcode == OP_ENTRY_POINT) {
        return Ok(Cow::Borrowed(&PLACEHOLDER));
    }
    let job = Job { module, ..Job::new(device, &device.settings, json!({ "kind": "rewrite" })) };
    let compiled = compiler::compile(&job, &Stores::new(&device.settings, None))?;
    let rewritten = compiled.blobs().first().ok_or_else(|| Error::failed("the compiler returned no shader"))?;
    Ok(Cow::Owned(ffi::words_of(rewritten)))
}

pub unsafe fn code_of(info: &vk::ShaderModuleCreateInfo) -> &[u32] {
    ffi::slice(info.code, info.code_size / 4)
}

pub unsafe fn create_module(
    device: &ShaderDevice,
    info: &vk::ShaderModuleCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::ShaderModule,
) -> Fallible<vk::Result> {
    let given = code_of(info);
    let code = for_driver(device, given)?;
    let actual = if std::ptr::eq(&*code, given) {
        *info
    } else {
        vk::ShaderModuleCreateInfo { next: info.next, ..module_info(&code) }
    };
    let result = (device.next.create_shader_module)(device.handle, &actual, allocator, out);
    if result == vk::Result::SUCCESS && is_graph(given) {
        device.graph_modules.insert(*out, given);
    }
    Ok(result)
}

pub unsafe fn destroy_module(
    device: &ShaderDevice,
    handle: vk::ShaderModule,
    allocator: *const vk::AllocationCallbacks,
) {
    device.graph_modules.remove(handle);
    (device.next.destroy_shader_module)(device.handle, handle, allocator);
}

/// Keeps alive what the driver's versions of pipelines' structures point to.
#[derive(Default)]
struct Storage {
    chains: Vec<Chain>,
    modules: Vec<Owned<vk::ShaderModule>>,
    stages: Vec<Vec<vk::PipelineShaderStageCreateInfo>>,
}

impl Storage {
    /// Turns an inline module into a real one, if the driver could not take it as it is.
    unsafe fn translate_stage(&mut self, device: &Device, stage: &mut vk::PipelineShaderStageCreateInfo) -> Fallible {
        let mut chain = Chain::new(stage.next);
        let Some(inline) = chain.remove::<vk::ShaderModuleCreateInfo>().filter(|_| stage.module.is_null()) else {
            return Ok(());
        };
        let code = for_driver(device, code_of(inline))?;
        require!(*code != PLACEHOLDER, "a stage's module has no shader entry point");
        if matches!(code, Cow::Owned(_)) || device.supplied.maintenance5 {
            let module = module_info(&code).create(&device.driver)?;
            (stage.module, stage.next) = (module.handle, chain.link());
            self.modules.push(module);
            self.chains.push(chain);
        }
        Ok(())
    }

    unsafe fn translate_flags(
        &mut self,
        device: &Device,
        next: &mut *const std::ffi::c_void,
        flags: &mut vk::PipelineCreateFlags,
    ) {
        if device.supplied.maintenance5 {
            let mut chain = Chain::new(*next);
            narrow_pipeline_flags(&mut chain, flags);
            *next = chain.link();
            self.chains.push(chain);
        }
    }
}

pub unsafe fn create_compute_pipelines(
    device: &Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Pipeline,
) -> Fallible<vk::Result> {
    ffi::slice_mut(out, count).fill(Handle::null());
    let (mut infos, mut storage) = (ffi::slice(infos, count).to_vec(), Storage::default());
    for info in &mut infos {
        storage.translate_flags(device, &mut info.next, &mut info.flags);
        storage.translate_stage(device, &mut info.stage)?;
    }
    Ok((device.next.create_compute_pipelines)(device.handle, cache, count, infos.as_ptr(), allocator, out))
}

pub unsafe fn create_graphics_pipelines(
    device: &Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::GraphicsPipelineCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Pipeline,
) -> Fallible<vk::Result> {
    use vk::GraphicsPipelineLibraryFlagsEXT as Parts;
    ffi::slice_mut(out, count).fill(Handle::null());
    let (mut infos, mut storage) = (ffi::slice(infos, count).to_vec(), Storage::default());
    for info in &mut infos {
        // A library without shaders may leave `pStages` dangling.
        let library = ffi::chain::find::<vk::GraphicsPipelineLibraryCreateInfoEXT>(info.next);
        if library
            .is_none_or(|library| library.flags.intersects(Parts::PRE_RASTERIZATION_SHADERS | Parts::FRAGMENT_SHADER))
        {
            let mut stages = ffi::slice(info.stages, info.stage_count).to_vec();
            stages.iter_mut().try_for_each(|stage| storage.translate_stage(device, stage))?;
            info.stages = stages.as_ptr();
            storage.stages.push(stages);
        }
        storage.translate_flags(device, &mut info.next, &mut info.flags);
    }
    Ok((device.next.create_graphics_pipelines)(device.handle, cache, count, infos.as_ptr(), allocator, out))
}

pub unsafe fn create_objects(
    device: &Device,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::ShaderEXT,
) -> Fallible<vk::Result> {
    ffi::slice_mut(out, count).fill(Handle::null());
    let (mut infos, mut modules) = (ffi::slice(infos, count).to_vec(), Vec::new());
    for info in infos.iter_mut().filter(|info| info.code_type == vk::ShaderCodeTypeEXT::SPIRV) {
        let code = for_driver(device, ffi::slice(info.code.cast(), info.code_size / 4))?;
        (info.code, info.code_size) = (code.as_ptr().cast(), size_of_val(&*code));
        modules.push(code);
    }
    Ok((device.next.create_shaders)(device.handle, count, infos.as_ptr(), allocator, out))
}
