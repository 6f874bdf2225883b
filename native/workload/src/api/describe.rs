//! Loading workloads.

use super::{Span, Text, present, release, shared};
use crate::error::{Fallible, require};
use crate::plan::{Code, HLSL, MISSING, SPIRV, Sampler};
use crate::shader_source;
use crate::source::Source;
use crate::workload::{PipelineSettings, Workload};
use scoria_common::{ffi, vk};
use serde::Serialize;
use serde_json::{Value, json};

#[repr(C)]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Requirements {
    pub kind: u32,
    pub descriptor_type: i32,
    pub format: i32,
    pub element_count: u64,
    pub needs_memory: bool,
    pub tensor_usage: u64,
    pub shape: Span<i64>,
    pub strides: Span<i64>,
    pub buffer_usage: u32,
    pub byte_size: u64,
    pub image_usage: u32,
    pub extent: [u32; 3],
    pub layout: i32,
    pub range: [u32; 5],
    pub has_sampler: bool,
    pub sampler: Sampler,
}

#[repr(C)]
#[derive(Serialize)]
struct DescribedResource {
    name: Text,
    set: u32,
    binding: u32,
    access: u32,
    requirements: Requirements,
}

#[repr(C)]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DescribedConstant {
    requirements: Requirements,
    #[serde(skip)]
    data: Span<u8>,
    is_sparse: bool,
    sparse_axis: i64,
}

#[repr(C)]
pub struct GivenCode {
    kind: u32,
    spirv: Span<u32>,
    source: Text,
    build_options: Text,
    include_dirs: Span<Text>,
}

impl GivenCode {
    pub fn copy(&self) -> Fallible<Code> {
        let &Self { kind, .. } = self;
        require!(kind <= HLSL, "there is no kind of code {kind}");
        let length = if kind == SPIRV { self.spirv.items().len() } else { self.source.0.items().len() };
        require!(kind == MISSING || length > 0, "the module's code is empty");
        Ok(Code {
            kind,
            spirv: self.spirv.items().into(),
            source: self.source.string(),
            build_options: self.build_options.string(),
            include_dirs: self.include_dirs.items().iter().map(Text::string).collect(),
        })
    }
}

#[repr(C)]
pub struct Settings {
    pub identifier: Span<u8>,
    pub flags: u64,
    pub specialization_entries: Span<vk::SpecializationMapEntry>,
    pub specialization_data: Span<u8>,
}

#[repr(C)]
struct Description {
    is_graph: bool,
    code: GivenCode,
    entry_point: Text,
    resources: Span<DescribedResource>,
    constants: Span<DescribedConstant>,
    settings: Settings,
    groups: [u32; 3],
    push_constant_bytes: u32,
}

#[repr(C)]
#[derive(Serialize)]
struct InputShape {
    name: Text,
    shape: Span<i64>,
}

fn from_vgf(source: Source) -> Fallible<Workload> {
    Workload::load([source].into(), Value::Null, PipelineSettings::default(), json!([]))
}

#[unsafe(no_mangle)]
extern "C" fn scoria_workload_supports(language: u32) -> bool {
    shader_source::find_compiler(language).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn scoria_workload_from_file(path: Text) -> *const Workload {
    let path = path.path();
    shared(|| Source::open(&path).and_then(from_vgf).map_err(|error| format!("{}: {error}", path.display())))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_from_memory(data: *const u8, size: usize) -> *const Workload {
    shared(|| {
        require!(!data.is_null(), "the VGF's data is null");
        from_vgf(Source::Borrowed(ffi::slice(data, size)))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_from_description(description: Option<&Description>) -> *const Workload {
    shared(|| {
        let description = present(description)?;
        let mut code = description.code.copy()?;
        let mut sources = vec![Source::Words(std::mem::take(&mut code.spirv))];
        for (id, DescribedConstant { data, .. }) in description.constants.items().iter().enumerate() {
            require!(!data.data.is_null(), "the data of constant {id} is null");
            sources.push(Source::Borrowed(ffi::slice(data.data, data.size)));
        }
        let settings = PipelineSettings {
            identifier: description.settings.identifier.items().into(),
            flags: description.settings.flags,
            specialization_entries: description.settings.specialization_entries.items().into(),
            specialization_data: description.settings.specialization_data.items().into(),
        };
        let described = json!({
            "isGraph": description.is_graph,
            "code": code,
            "entryPoint": description.entry_point,
            "resources": description.resources,
            "constants": description.constants,
            "specialization": settings.specialization_json(),
            "groups": description.groups,
            "pushConstantBytes": description.push_constant_bytes,
        });
        Workload::load(sources.into(), described, settings, json!([]))
    })
}

#[unsafe(no_mangle)]
extern "C" fn scoria_workload_with_input_shapes(
    workload: Option<&Workload>,
    data: *const InputShape,
    size: usize,
) -> *const Workload {
    shared(|| present(workload)?.with_input_shapes(json!(Span { data, size })))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoria_workload_release(workload: *const Workload) {
    release(workload);
}
