//! The resource table: the tensors, buffers and images that segments bind.

use super::flatbuffer::{Handle, Table};
use super::verify::verify;
use super::{DECODER_BYTES, Decoder, Out, Section, Span, create, put};
use crate::layout::NONE;
use crate::schema::{Description, Field, Resource, ResourceTable, SAMPLER_TAG, Sampler};

fn resource(decoder: Decoder, index: u32) -> Table {
    decoder.root().vector(ResourceTable::Resources).table(index, "resource")
}

fn put_present(out: Out<u32>, value: u32) -> bool {
    if value != NONE {
        put(out, value);
    }
    value != NONE
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_vk_format_undefined() -> u32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_resource_table_decoder_mem_reqs() -> usize {
    DECODER_BYTES
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_decoder_create_model_resource_table_decoder(
    data: *const u8,
    size: u64,
    memory: Out<Section>,
) -> Decoder {
    unsafe { create(data, size, memory, |section| verify(section, ResourceTable::KINDS, "resource table")) }
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_model_resource_table_num_entries(decoder: Decoder) -> usize {
    decoder.root().vector(ResourceTable::Resources).len()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_vk_descriptor_type(decoder: Decoder, index: u32, out: Out<u32>) -> bool {
    let resource = resource(decoder, index);
    resource.vtable().is_some() && put_present(out, resource.u32(Resource::DescriptorType))
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_resource_table_get_alias_group_id(
    decoder: Decoder,
    index: u32,
    out: Out<u32>,
) -> bool {
    put_present(out, resource(decoder, index).u32_or(Resource::AliasGroup, NONE))
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_vk_format(decoder: Decoder, index: u32) -> u32 {
    resource(decoder, index).u32(Resource::Format)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_resource_table_get_category(decoder: Decoder, index: u32) -> u32 {
    resource(decoder, index).u8(Resource::Category).into()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_resource_table_get_tensor_shape(decoder: Decoder, index: u32, out: Out<Span<i64>>) {
    put(out, Span::of_vector(resource(decoder, index).table(Resource::Description).vector(Description::Shape)));
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_resource_table_get_tensor_strides(decoder: Decoder, index: u32, out: Out<Span<i64>>) {
    put(out, Span::of_vector(resource(decoder, index).table(Resource::Description).vector(Description::Strides)));
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_resource_table_get_sampler_config_handle(decoder: Decoder, index: u32) -> Handle {
    let resource = resource(decoder, index);
    if resource.u8(Resource::ExtraType) == SAMPLER_TAG {
        resource.table(Resource::Extra).0.handle()
    } else {
        std::ptr::null()
    }
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_resource_table_sampler_config_get_min_filter(
    decoder: Decoder,
    sampler: Handle,
) -> u32 {
    decoder.table(sampler).u32(Sampler::MinFilter)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_resource_table_sampler_config_get_mag_filter(
    decoder: Decoder,
    sampler: Handle,
) -> u32 {
    decoder.table(sampler).u32(Sampler::MagFilter)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_resource_table_sampler_config_get_address_mode_u(
    decoder: Decoder,
    sampler: Handle,
) -> u32 {
    decoder.table(sampler).u32(Sampler::AddressModeU)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_resource_table_sampler_config_get_address_mode_v(
    decoder: Decoder,
    sampler: Handle,
) -> u32 {
    decoder.table(sampler).u32(Sampler::AddressModeV)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_resource_table_sampler_config_get_border_color(
    decoder: Decoder,
    sampler: Handle,
) -> u32 {
    decoder.table(sampler).u32(Sampler::BorderColor)
}
