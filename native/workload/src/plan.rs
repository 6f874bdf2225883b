//! The plan of a workload, as `src/compiler/workload/native/load.ts` writes it. That folder documents the fields.

use crate::error::Fallible;
use scoria_common::vk;
use serde::{Deserialize, Serialize};

pub const TENSOR: u32 = 1;
pub const BUFFER: u32 = 2;
pub const IMAGE: u32 = 3;

pub const MISSING: u32 = 0;
pub const SPIRV: u32 = 1;
pub const GLSL: u32 = 2;
pub const HLSL: u32 = 3;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Why the workload can be inspected, but not run.
    pub problem: Option<String>,
    /// The application binds this many of the resources, which come first.
    pub public_count: usize,
    pub resources: Vec<Resource>,
    pub modules: Vec<Module>,
    pub executables: Vec<Executable>,
    pub stores: Vec<Store>,
    pub steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub name: String,
    pub access: u32,
    pub kind: u32,
    pub descriptor_type: i32,
    pub format: i32,
    pub element_count: u64,
    pub byte_size: u64,
    pub usage: u32,
    pub is_aliased: bool,
    pub needs_memory: bool,
    pub shape: Vec<i64>,
    pub strides: Vec<i64>,
    pub extent: [u32; 3],
    pub layout: i32,
    pub range: [u32; 5],
    pub sampler: Option<Sampler>,
    pub problem: Option<String>,
}

impl Resource {
    pub fn descriptor_type(&self) -> vk::DescriptorType {
        vk::DescriptorType::from_raw(self.descriptor_type)
    }

    pub fn format(&self) -> vk::Format {
        vk::Format::from_raw(self.format)
    }

    pub fn layout(&self) -> vk::ImageLayout {
        vk::ImageLayout::from_raw(self.layout)
    }

    pub fn extent(&self) -> vk::Extent3D {
        let [width, height, depth] = self.extent;
        vk::Extent3D { width, height, depth }
    }

    pub fn range(&self) -> vk::ImageSubresourceRange {
        let [aspects, base_mip_level, level_count, base_array_layer, layer_count] = self.range;
        let aspect_mask = vk::ImageAspectFlags::from_bits_truncate(aspects);
        vk::ImageSubresourceRange { aspect_mask, base_mip_level, level_count, base_array_layer, layer_count }
    }

    pub fn expect_kind(&self, kind: u32) -> Fallible {
        let noun = |kind| match kind {
            TENSOR => "a tensor",
            BUFFER => "a buffer",
            _ => "an image",
        };
        if self.kind == kind {
            Ok(())
        } else {
            Err(format!("{} is {}, not {}", self.name, noun(self.kind), noun(kind)))
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sampler {
    pub mag_filter: i32,
    pub min_filter: i32,
    pub mipmap_mode: i32,
    pub address_mode_u: i32,
    pub address_mode_v: i32,
    pub address_mode_w: i32,
    pub border_color: i32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Module {
    pub name: String,
    pub entry_point: String,
    pub code: Code,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Code {
    pub kind: u32,
    #[serde(skip)]
    pub spirv: Vec<u32>,
    pub source: String,
    pub build_options: String,
    pub include_dirs: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Executable {
    pub name: String,
    pub is_graph: bool,
    pub module: usize,
    pub bindings: Vec<Binding>,
    pub constants: Vec<Constant>,
    pub groups: [u32; 3],
    pub push_constant_bytes: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Deserialize)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
    pub resource: u32,
    pub access: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Constant {
    pub id: u32,
    pub format: i32,
    pub shape: Vec<i64>,
    pub sparse_axis: Option<u32>,
    pub source: usize,
    pub offset: u64,
    pub length: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Store {
    pub members: Vec<usize>,
    pub is_image: bool,
    pub is_callers: bool,
    pub bytes: u64,
    pub is_carried: bool,
    pub is_copied: bool,
    pub is_bound: bool,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Step {
    Dispatch { segment: usize },
    Copy { from: usize, to: usize, row_texels: u32 },
    Barrier,
}
