//! The encoder. Entries go straight into their FlatBuffer, and callers refer to them by their index in these lists.
//! Only resources wait until the end, since samplers and alias groups are added to them later.

mod c_api;
mod file;
mod flatbuffer;

use crate::layout::{DENSE, NONE};
use crate::report::{Result, ensure, error};
use crate::schema::{self, Category, Language};
use file::{Constant, File};
use flatbuffer::Value::{Absent, Child, U8, U32};
use flatbuffer::{Offset, SectionBuilder, Value};
use std::collections::HashSet;

#[derive(Clone, Copy)]
enum Code<'a> {
    Spirv(&'a [u32]),
    Source(Language, &'a str),
}

struct Resource {
    category: Category,
    descriptor_type: u32,
    format: u32,
    shape: Vec<i64>,
    strides: Vec<i64>,
    sampler: Option<[u32; 5]>,
    alias_group: u32,
}

struct Segment<'a> {
    module: u32,
    name: &'a str,
    sets: &'a [u32],
    inputs: &'a [u32],
    outputs: &'a [u32],
    /// Pairs of an id in the graph and a constant's index.
    constants: &'a [[u32; 2]],
    dispatch_shape: [u32; 3],
    ranges: &'a [u32],
}

/// The model's inputs, or its outputs.
#[derive(Default)]
struct Ports {
    slots: Vec<Offset>,
    names: Vec<Offset>,
}

#[derive(Default)]
struct Encoder {
    vulkan_version: u16,
    module_table: SectionBuilder,
    modules: Vec<Offset>,
    module_types: Vec<u8>,
    resources: Vec<Resource>,
    constants: Vec<Constant>,
    sequence: SectionBuilder,
    slots: Vec<Offset>,
    sets: Vec<Offset>,
    ranges: Vec<Offset>,
    segments: Vec<Offset>,
    inputs: Ports,
    outputs: Ports,
    failed: bool,
    file: Option<File>,
}

fn push<T>(list: &mut Vec<T>, entry: T) -> u32 {
    list.push(entry);
    (list.len() - 1) as u32
}

fn entry<'a, T>(list: &'a mut [T], index: u32, what: &str) -> Result<&'a mut T> {
    list.get_mut(index as usize).ok_or_else(|| error!("{what} {index} was not added to this encoder"))
}

fn entries(list: &mut [Offset], indices: &[u32], what: &str) -> Result<Vec<Offset>> {
    indices.iter().map(|&index| entry(list, index, what).copied()).collect()
}

impl Encoder {
    fn new(vulkan_version: u16) -> Self {
        Self { vulkan_version, ..Self::default() }
    }

    fn edit<T>(&mut self, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let result = if self.file.is_some() { Err(error!("the encoder is already finished")) } else { change(self) };
        self.failed |= result.is_err();
        result
    }

    fn finished(&self) -> Result<&File> {
        ensure!(!self.failed, "the VGF cannot be written, as an earlier call on its encoder failed");
        self.file.as_ref().ok_or_else(|| error!("the encoder must be finished before it is written"))
    }

    fn add_module(&mut self, module_type: u32, name: &str, entry_point: &str, code: Code) -> Result<u32> {
        use schema::Module;
        ensure!(module_type < schema::MODULE_TYPES.into(), "unknown module type {module_type}");
        let builder = &mut self.module_table;
        // Without code, a module is a placeholder: it has a language but no table.
        let (language, code) = match code {
            Code::Spirv([]) => (Language::Spirv, Absent),
            Code::Source(language, "") => (language, Absent),
            Code::Spirv(words) => {
                let words = builder.vector(words)?;
                (Language::Spirv, Child(builder.table(&[(schema::Spirv::Words, words)])?))
            }
            Code::Source(language, source) => {
                let source = Child(builder.text(source)?);
                (language, Child(builder.table(&[(schema::Source::Code, source)])?))
            }
        };
        let fields = [
            (Module::Name, Child(builder.text(name)?)),
            (Module::EntryPoint, Child(builder.text(entry_point)?)),
            (Module::Code, code),
            (Module::Language, U8(language as u8)),
            (Module::Type, U8(module_type as u8)),
        ];
        self.modules.push(builder.table(&fields)?);
        Ok(push(&mut self.module_types, module_type as u8))
    }

    fn add_resource(&mut self, resource: Resource) -> u32 {
        push(&mut self.resources, resource)
    }

    fn set_sampler(&mut self, resource: u32, sampler: [u32; 5]) -> Result {
        entry(&mut self.resources, resource, "resource")?.sampler = Some(sampler);
        Ok(())
    }

    fn set_alias_group(&mut self, index: u32, group: u32) -> Result {
        let resource = entry(&mut self.resources, index, "resource")?;
        let current = resource.alias_group;
        ensure!(group != NONE, "the alias group {NONE} is reserved");
        ensure!(resource.category != Category::Constant, "resource {index} is a constant, which cannot be aliased");
        ensure!(current == NONE || current == group, "resource {index} is already in alias group {current}");
        resource.alias_group = group;
        Ok(())
    }

    fn add_constant(&mut self, resource: u32, bytes: &[u8], sparsity_dimension: i64) -> Result<u32> {
        entry(&mut self.resources, resource, "resource")?;
        let valid = (DENSE..=i32::MAX.into()).contains(&sparsity_dimension);
        ensure!(valid, "the sparsity dimension {sparsity_dimension} is neither an axis nor -1");
        let mut data = Vec::new();
        data.try_reserve_exact(bytes.len()).map_err(|_| error!("no memory for a constant of {} bytes", bytes.len()))?;
        data.extend_from_slice(bytes);
        Ok(push(&mut self.constants, Constant { resource, sparsity_dimension: sparsity_dimension as i32, data }))
    }

    fn add_binding_slot(&mut self, binding: u32, resource: u32) -> Result<u32> {
        use schema::BindingSlot;
        entry(&mut self.resources, resource, "resource")?;
        let fields = [(BindingSlot::Binding, U32(binding)), (BindingSlot::Resource, U32(resource))];
        Ok(push(&mut self.slots, self.sequence.table(&fields)?))
    }

    fn slot_vector(&mut self, slots: &[u32]) -> Result<Value> {
        self.sequence.vector(&entries(&mut self.slots, slots, "binding slot")?)
    }

    fn add_descriptor_set(&mut self, slots: &[u32], index: u32) -> Result<u32> {
        use schema::DescriptorSet;
        let fields = [(DescriptorSet::Bindings, self.slot_vector(slots)?), (DescriptorSet::Index, U32(index))];
        Ok(push(&mut self.sets, self.sequence.table(&fields)?))
    }

    fn add_push_constant_range(&mut self, stage_flags: u32, offset: u32, size: u32) -> Result<u32> {
        use schema::PushConstantRange as Range;
        let fields = [(Range::StageFlags, U32(stage_flags)), (Range::Offset, U32(offset)), (Range::Size, U32(size))];
        Ok(push(&mut self.ranges, self.sequence.table(&fields)?))
    }

    fn constant_bindings(&mut self, constants: &[[u32; 2]]) -> Result<Value> {
        use schema::ConstantBinding as Binding;
        let mut ids = HashSet::new();
        let mut tables = Vec::new();
        for &[id, constant] in constants {
            ensure!(ids.insert(id), "the graph constant {id} is bound twice in one segment");
            entry(&mut self.constants, constant, "constant")?;
            tables.push(self.sequence.table(&[(Binding::Id, U32(id)), (Binding::Constant, U32(constant))])?);
        }
        self.sequence.vector(&tables)
    }

    fn add_segment(&mut self, segment: &Segment) -> Result<u32> {
        use schema::Segment as Field;
        let constants: Vec<u32> = segment.constants.iter().map(|&[_, constant]| constant).collect();
        let sets = entries(&mut self.sets, segment.sets, "descriptor set")?;
        let ranges = entries(&mut self.ranges, segment.ranges, "push constant range")?;
        let fields = [
            (Field::Name, Child(self.sequence.text(segment.name)?)),
            (Field::Module, U32(segment.module)),
            (Field::Sets, self.sequence.vector(&sets)?),
            (Field::Inputs, self.slot_vector(segment.inputs)?),
            (Field::Outputs, self.slot_vector(segment.outputs)?),
            (Field::Constants, self.sequence.vector(&constants)?),
            (Field::DispatchShape, self.sequence.vector(&segment.dispatch_shape)?),
            (Field::PushConstantRanges, self.sequence.vector(&ranges)?),
            (Field::ConstantBindings, self.constant_bindings(segment.constants)?),
            (Field::Type, U8(*entry(&mut self.module_types, segment.module, "module")?)),
        ];
        Ok(push(&mut self.segments, self.sequence.table(&fields)?))
    }

    fn add_inputs(&mut self, slots: &[u32], names: &[&str]) -> Result {
        self.inputs.extend(entries(&mut self.slots, slots, "binding slot")?, names, &mut self.sequence)
    }

    fn add_outputs(&mut self, slots: &[u32], names: &[&str]) -> Result {
        self.outputs.extend(entries(&mut self.slots, slots, "binding slot")?, names, &mut self.sequence)
    }

    fn finish(&mut self) -> Result {
        use schema::Sequence;
        let modules = [(schema::ModuleTable::Modules, self.module_table.vector(&self.modules)?)];
        let sequence = [
            (Sequence::Segments, self.sequence.vector(&self.segments)?),
            (Sequence::Inputs, self.sequence.vector(&self.inputs.slots)?),
            (Sequence::Outputs, self.sequence.vector(&self.outputs.slots)?),
            (Sequence::InputNames, self.sequence.vector(&self.inputs.names)?),
            (Sequence::OutputNames, self.sequence.vector(&self.outputs.names)?),
        ];
        let tables = [self.module_table.finish(&modules)?, self.sequence.finish(&sequence)?, self.resource_table()?];
        let constants = std::mem::take(&mut self.constants);
        self.file = Some(File { vulkan_version: self.vulkan_version, tables, constants });
        Ok(())
    }

    fn resource_table(&self) -> Result<Vec<u8>> {
        let mut builder = SectionBuilder::default();
        let resources =
            self.resources.iter().map(|resource| resource.build(&mut builder)).collect::<Result<Vec<_>>>()?;
        let root = [(schema::ResourceTable::Resources, builder.vector(&resources)?)];
        builder.finish(&root)
    }
}

impl Ports {
    fn extend(&mut self, slots: Vec<Offset>, names: &[&str], sequence: &mut SectionBuilder) -> Result {
        self.slots.extend(slots);
        for name in names {
            self.names.push(sequence.text(name)?);
        }
        Ok(())
    }
}

impl Resource {
    fn build(&self, builder: &mut SectionBuilder) -> Result<Offset> {
        use schema::Sampler::{AddressModeU, AddressModeV, BorderColor, MagFilter, MinFilter};
        use schema::{Description, Resource as Field};
        let description = [
            (Description::Shape, builder.vector(&self.shape)?),
            (Description::Strides, builder.vector(&self.strides)?),
        ];
        let (extra_type, extra) = match self.sampler {
            Some(values) => {
                let names = [MinFilter, MagFilter, AddressModeU, AddressModeV, BorderColor];
                let fields: Vec<_> = names.into_iter().zip(values.map(U32)).collect();
                (U8(schema::SAMPLER_TAG), Child(builder.table(&fields)?))
            }
            None => (Absent, Absent),
        };
        let fields = [
            (Field::DescriptorType, U32(self.descriptor_type)),
            (Field::Format, U32(self.format)),
            (Field::Description, Child(builder.table(&description)?)),
            (Field::AliasGroup, U32(self.alias_group)),
            (Field::Extra, extra),
            (Field::ExtraType, extra_type),
            (Field::Category, U8(self.category as u8)),
        ];
        builder.table(&fields)
    }
}
