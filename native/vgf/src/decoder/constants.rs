//! The constants: a table of records before the raw data, or in the oldest files a FlatBuffer. Its first bytes tell which.

use super::flatbuffer::{Place, Table, is_in_range};
use super::verify::verify;
use super::{DECODER_BYTES, Decoder, Out, Section, Span, create, put};
use crate::layout::{CONSTANT_RECORD_BYTES, CONSTANTS_HEADER_BYTES, CONSTANTS_MAGIC, DENSE, NONE};
use crate::report::{Result, ensure};
use crate::schema::{Field, LegacyConstant, LegacyConstantTable};

struct Constant<'a> {
    resource: u32,
    sparsity_dimension: i64,
    /// Nothing if it lies outside the section.
    data: Option<&'a [u8]>,
}

fn is_legacy(section: &[u8]) -> bool {
    !section.starts_with(&CONSTANTS_MAGIC)
}

/// A stored size or offset. One that this machine cannot address fails the bounds check that follows.
fn size_at(place: Place) -> usize {
    place.u64().try_into().unwrap_or(usize::MAX)
}

fn count(section: &[u8]) -> usize {
    if is_legacy(section) {
        Table::root(section).vector(LegacyConstantTable::Constants).len()
    } else {
        size_at(Place::start_of(section).plus(CONSTANTS_MAGIC.len()))
    }
}

/// The data begins where one more record would.
fn record(section: &[u8], index: usize) -> Place<'_> {
    Place::start_of(section).plus(CONSTANTS_HEADER_BYTES).plus(index.saturating_mul(CONSTANT_RECORD_BYTES))
}

fn constant(section: &[u8], index: u32) -> Constant<'_> {
    if !is_in_range(index, count(section), "constant") {
        return Constant { resource: NONE, sparsity_dimension: i64::MIN, data: None };
    }
    if is_legacy(section) {
        let table = Table::root(section).vector(LegacyConstantTable::Constants).table(index, "constant");
        return Constant {
            resource: table.u32(LegacyConstant::Resource),
            sparsity_dimension: table.i64(LegacyConstant::SparsityDimension),
            data: Some(table.vector(LegacyConstant::Data).elements(1).unwrap_or_default()),
        };
    }
    let fields = record(section, index as usize);
    let (size, offset) = (size_at(fields.plus(8)), size_at(fields.plus(16)));
    Constant {
        resource: fields.u32(),
        sparsity_dimension: i32::from_le_bytes(fields.plus(4).read()).into(),
        data: record(section, count(section)).plus(offset).bytes(size),
    }
}

fn check(section: &[u8]) -> Result {
    let count = count(section);
    if !is_legacy(section) {
        let fits = record(section, count).bytes(0).is_some() && u32::try_from(count).is_ok();
        ensure!(fits, "the table of VGF constants runs past the end of its section");
    } else if !section.is_empty() {
        verify(section, LegacyConstantTable::KINDS, "constant section")?;
    }
    for index in 0..count as u32 {
        let Constant { sparsity_dimension, data, .. } = constant(section, index);
        ensure!(data.is_some(), "VGF constant {index} runs past the end of its section");
        ensure!(sparsity_dimension >= DENSE, "VGF constant {index} has the sparsity dimension {sparsity_dimension}");
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_constant_table_decoder_mem_reqs() -> usize {
    DECODER_BYTES
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_decoder_create_constant_table_decoder(
    data: *const u8,
    size: u64,
    memory: Out<Section>,
) -> Decoder {
    unsafe { create(data, size, memory, check) }
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_constant_table_num_entries(decoder: Decoder) -> usize {
    count(decoder.bytes())
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_constant_table_get_data(decoder: Decoder, index: u32, out: Out<Span<u8>>) {
    put(out, Span::of_bytes(constant(decoder.bytes(), index).data.unwrap_or_default()));
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_constant_table_get_mrt_index(decoder: Decoder, index: u32) -> u32 {
    constant(decoder.bytes(), index).resource
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_constant_table_is_sparse(decoder: Decoder, index: u32) -> bool {
    constant(decoder.bytes(), index).sparsity_dimension > DENSE
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_constant_table_get_sparsity_dimension(decoder: Decoder, index: u32) -> i64 {
    constant(decoder.bytes(), index).sparsity_dimension
}
