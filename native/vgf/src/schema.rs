//! The FlatBuffer tables of a VGF. Each is an enum of its fields in slot order, with the kind that each field holds.

#[derive(Clone, Copy)]
pub enum Kind {
    /// A byte below this count.
    Choice(u8),
    /// A number of this many bytes.
    Scalar(usize),
    /// A vector of such numbers.
    Scalars(usize),
    Text,
    Texts,
    Table(&'static [Kind]),
    Tables(&'static [Kind]),
    /// One of these tables, chosen by the preceding field, which counts from 1.
    Union(&'static [&'static [Kind]]),
}

pub trait Field: Copy {
    const KINDS: &'static [Kind];
    fn slot(self) -> usize;
}

macro_rules! tables {
    ($($table:ident { $($field:ident: $kind:expr),* $(,)? })*) => {$(
        #[derive(Clone, Copy)]
        pub enum $table { $($field),* }

        impl Field for $table {
            const KINDS: &'static [Kind] = &[$($kind),*];
            fn slot(self) -> usize {
                self as usize
            }
        }
    )*};
}

use Kind::{Choice, Scalar, Scalars, Table, Tables, Text, Texts, Union};
const U32: Kind = Scalar(4);

pub const MODULE_TYPES: u8 = 2;
pub const SAMPLER_TAG: u8 = 1;

#[derive(Clone, Copy)]
pub enum Language {
    Spirv = 1,
    Glsl,
    Hlsl,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Category {
    Input,
    Output,
    Intermediate,
    Constant,
}

tables! {
    ModuleTable { Modules: Tables(Module::KINDS) }
    Module {
        Type: Choice(MODULE_TYPES),
        Name: Text,
        EntryPoint: Text,
        Language: Choice(4),
        Code: Union(&[Spirv::KINDS, Source::KINDS, Source::KINDS]),
    }
    Spirv { Words: Scalars(4) }
    Source { Code: Text }

    Sequence {
        Segments: Tables(Segment::KINDS),
        Inputs: Tables(BindingSlot::KINDS),
        Outputs: Tables(BindingSlot::KINDS),
        InputNames: Texts,
        OutputNames: Texts,
    }
    Segment {
        Type: Choice(MODULE_TYPES),
        Name: Text,
        Module: U32,
        Sets: Tables(DescriptorSet::KINDS),
        Inputs: Tables(BindingSlot::KINDS),
        Outputs: Tables(BindingSlot::KINDS),
        Constants: Scalars(4),
        DispatchShape: Scalars(4),
        PushConstantRanges: Tables(PushConstantRange::KINDS),
        ConstantBindings: Tables(ConstantBinding::KINDS),
    }
    DescriptorSet { Bindings: Tables(BindingSlot::KINDS), Index: U32 }
    BindingSlot { Binding: U32, Resource: U32 }
    PushConstantRange { StageFlags: U32, Offset: U32, Size: U32 }
    ConstantBinding { Id: U32, Constant: U32 }

    ResourceTable { Resources: Tables(Resource::KINDS) }
    Resource {
        DescriptorType: U32,
        Format: U32,
        Category: Choice(4),
        Description: Table(Description::KINDS),
        ExtraType: Scalar(1),
        Extra: Union(&[Sampler::KINDS]),
        AliasGroup: U32,
    }
    Description { Shape: Scalars(8), Strides: Scalars(8) }
    Sampler { MinFilter: U32, MagFilter: U32, AddressModeU: U32, AddressModeV: U32, BorderColor: U32 }

    LegacyConstantTable { Constants: Tables(LegacyConstant::KINDS) }
    LegacyConstant { Resource: U32, SparsityDimension: Scalar(8), Data: Scalars(1) }
}
