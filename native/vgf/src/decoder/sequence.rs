//! The model sequence: the segments in the order that they run, and the model's inputs and outputs.

use super::flatbuffer::{Handle, Table, Vector};
use super::verify::verify;
use super::{DECODER_BYTES, Decoder, Out, Section, Span, create, put};
use crate::layout::NONE;
use crate::report::{Result, ensure};
use crate::schema::{BindingSlot, ConstantBinding, DescriptorSet, Field, PushConstantRange, Segment, Sequence};
use std::ffi::c_char;

fn check(section: &[u8]) -> Result {
    verify(section, Sequence::KINDS, "model sequence")?;
    let segments = Table::root(section).vector(Sequence::Segments);
    for index in 0..segments.len() as u32 {
        let axes = segments.table(index, "segment").vector(Segment::DispatchShape).len();
        ensure!(matches!(axes, 0 | 3), "the dispatch shape of VGF segment {index} has {axes} axes, not 3");
    }
    Ok(())
}

fn segment(decoder: Decoder, index: u32) -> Table {
    decoder.root().vector(Sequence::Segments).table(index, "segment")
}

fn descriptor_set(decoder: Decoder, index: u32, set: u32) -> Table {
    segment(decoder, index).vector(Segment::Sets).table(set, "descriptor set")
}

/// Files before 0.5.0 have no constant bindings: there, a constant's index is also its id in the graph.
fn constant_bindings(segment: Table) -> Option<Vector> {
    Some(segment.vector(Segment::ConstantBindings)).filter(|bindings| bindings.len() > 0)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_decoder_mem_reqs() -> usize {
    DECODER_BYTES
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_decoder_create_model_sequence_decoder(
    data: *const u8,
    size: u64,
    memory: Out<Section>,
) -> Decoder {
    unsafe { create(data, size, memory, check) }
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_model_sequence_table_size(decoder: Decoder) -> usize {
    decoder.root().vector(Sequence::Segments).len()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_segment_type(decoder: Decoder, index: u32) -> u32 {
    segment(decoder, index).u8(Segment::Type).into()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_segment_name(decoder: Decoder, index: u32) -> *const c_char {
    segment(decoder, index).vector(Segment::Name).text()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_segment_module_index(decoder: Decoder, index: u32) -> u32 {
    segment(decoder, index).u32(Segment::Module)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_segment_dispatch_shape(
    decoder: Decoder,
    index: u32,
    out: Out<[u32; 3]>,
) {
    let shape = segment(decoder, index).vector(Segment::DispatchShape);
    put(out, [0, 1, 2].map(|axis| if shape.len() == 0 { 0 } else { shape.at(axis, "axis").u32() }));
}

#[unsafe(no_mangle)]
extern "C" fn scoria_vgf_get_segment_dispatch_span(decoder: Decoder, index: u32, out: Out<Span<u32>>) {
    put(out, Span::of_vector(segment(decoder, index).vector(Segment::DispatchShape)));
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_segment_descriptorset_info_size(decoder: Decoder, index: u32) -> usize {
    segment(decoder, index).vector(Segment::Sets).len()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_segment_descriptorset_index(
    decoder: Decoder,
    index: u32,
    set: u32,
) -> u32 {
    match descriptor_set(decoder, index, set).u32_or(DescriptorSet::Index, NONE) {
        NONE => set,
        explicit => explicit,
    }
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_segment_descriptor_binding_slot(
    decoder: Decoder,
    index: u32,
    set: u32,
) -> Handle {
    descriptor_set(decoder, index, set).vector(DescriptorSet::Bindings).0.handle()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_segment_input_binding_slot(decoder: Decoder, index: u32) -> Handle {
    segment(decoder, index).vector(Segment::Inputs).0.handle()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_segment_output_binding_slot(decoder: Decoder, index: u32) -> Handle {
    segment(decoder, index).vector(Segment::Outputs).0.handle()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_input_binding_slot(decoder: Decoder) -> Handle {
    decoder.root().vector(Sequence::Inputs).0.handle()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_output_binding_slot(decoder: Decoder) -> Handle {
    decoder.root().vector(Sequence::Outputs).0.handle()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_binding_slot_size(decoder: Decoder, slots: Handle) -> usize {
    decoder.vector(slots).len()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_binding_slot_binding_id(decoder: Decoder, slots: Handle, index: u32) -> u32 {
    decoder.vector(slots).table(index, "binding slot").u32(BindingSlot::Binding)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_binding_slot_mrt_index(decoder: Decoder, slots: Handle, index: u32) -> u32 {
    decoder.vector(slots).table(index, "binding slot").u32(BindingSlot::Resource)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_input_names(decoder: Decoder) -> Handle {
    decoder.root().vector(Sequence::InputNames).0.handle()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_output_names(decoder: Decoder) -> Handle {
    decoder.root().vector(Sequence::OutputNames).0.handle()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_names_size(decoder: Decoder, names: Handle) -> usize {
    decoder.vector(names).len()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_name(decoder: Decoder, names: Handle, index: u32) -> *const c_char {
    Vector(decoder.vector(names).at(index, "name").follow()).text()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_segment_push_constant_range(decoder: Decoder, index: u32) -> Handle {
    segment(decoder, index).vector(Segment::PushConstantRanges).0.handle()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_push_constant_ranges_size(decoder: Decoder, ranges: Handle) -> usize {
    decoder.vector(ranges).len()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_push_constant_range_stage_flags(decoder: Decoder, ranges: Handle, index: u32) -> u32 {
    decoder.vector(ranges).table(index, "push constant range").u32(PushConstantRange::StageFlags)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_push_constant_range_offset(decoder: Decoder, ranges: Handle, index: u32) -> u32 {
    decoder.vector(ranges).table(index, "push constant range").u32(PushConstantRange::Offset)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_push_constant_range_size(decoder: Decoder, ranges: Handle, index: u32) -> u32 {
    decoder.vector(ranges).table(index, "push constant range").u32(PushConstantRange::Size)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_segment_constant_indexes(
    decoder: Decoder,
    index: u32,
    out: Out<Span<u32>>,
) {
    put(out, Span::of_vector(segment(decoder, index).vector(Segment::Constants)));
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_model_sequence_get_segment_constant_bindings(decoder: Decoder, index: u32) -> Handle {
    segment(decoder, index).0.handle()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_graph_constant_binding_size(decoder: Decoder, segment: Handle) -> usize {
    let segment = decoder.table(segment);
    constant_bindings(segment).unwrap_or(segment.vector(Segment::Constants)).len()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_graph_constant_binding_get(
    decoder: Decoder,
    segment: Handle,
    index: u32,
    out: Out<[u32; 2]>,
) {
    let segment = decoder.table(segment);
    let id_and_constant = match constant_bindings(segment) {
        Some(bindings) => {
            let binding = bindings.table(index, "constant binding");
            [binding.u32(ConstantBinding::Id), binding.u32(ConstantBinding::Constant)]
        }
        None => [segment.vector(Segment::Constants).at(index, "constant binding").u32(); 2],
    };
    put(out, id_and_constant);
}
