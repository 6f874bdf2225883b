//! The header: the version, and where the sections are.

use super::flatbuffer::{Place, is_in_range};
use super::{DECODER_BYTES, Decoder, Out, Section, create, put};
use crate::layout::{self, Version};
use crate::report::{Result, ensure};

#[repr(C)]
#[derive(Default)]
struct SectionInfo {
    offset: u64,
    size: u64,
}

fn has_magic(header: &[u8]) -> bool {
    header.starts_with(&layout::MAGIC) || header.starts_with(&layout::OLD_MAGIC)
}

fn version(header: &[u8]) -> Version {
    Version::new(Place::start_of(header).plus(layout::VERSION_AT).read())
}

fn is_readable(version: Version) -> bool {
    version.major == Version::LATEST.major && version.minor <= Version::LATEST.minor
}

fn section_info(header: &[u8], index: usize) -> SectionInfo {
    let entry = Place::start_of(header).plus(layout::SECTION_TABLE_AT + index * size_of::<SectionInfo>());
    SectionInfo { offset: entry.u64(), size: entry.plus(8).u64() }
}

fn check(header: &[u8], file_size: u64) -> Result {
    ensure!(
        header.len() == layout::HEADER_BYTES,
        "a VGF header has {} bytes, not {}",
        layout::HEADER_BYTES,
        header.len()
    );
    ensure!(file_size >= header.len() as u64, "not a VGF file: it has only {file_size} bytes");
    ensure!(has_magic(header), "not a VGF file: it does not begin with \"VGF1\"");
    let version = version(header);
    ensure!(is_readable(version), "VGF {version} is newer than {}, the latest that Scoria reads", Version::LATEST);
    for (index, name) in layout::SECTION_NAMES.iter().enumerate() {
        let SectionInfo { offset, size } = section_info(header, index);
        ensure!(
            offset.checked_add(size).is_some_and(|end| end <= file_size),
            "the VGF {name} runs past the end of the file"
        );
        let aligned = offset.is_multiple_of(layout::ALIGNMENT as u64);
        ensure!(
            aligned || version < Version::FIRST_ALIGNED,
            "the VGF {name} is not aligned to {} bytes",
            layout::ALIGNMENT
        );
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_version(version: Out<Version>) {
    put(version, Version::LATEST);
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_header_size() -> usize {
    layout::HEADER_BYTES
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_header_decoder_mem_reqs() -> usize {
    DECODER_BYTES
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_decoder_create_header_decoder(
    data: *const u8,
    size: u64,
    file_size: u64,
    memory: Out<Section>,
) -> Decoder {
    unsafe { create(data, size, memory, |header| check(header, file_size)) }
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_is_header_valid(decoder: Decoder) -> bool {
    has_magic(decoder.bytes())
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_is_header_compatible(decoder: Decoder) -> bool {
    has_magic(decoder.bytes()) && is_readable(version(decoder.bytes()))
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_is_latest_version(decoder: Decoder) -> bool {
    version(decoder.bytes()) == Version::LATEST
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_header_version(decoder: Decoder, out: Out<Version>) {
    put(out, version(decoder.bytes()));
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_header_major(decoder: Decoder) -> u8 {
    version(decoder.bytes()).major
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_header_minor(decoder: Decoder) -> u8 {
    version(decoder.bytes()).minor
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_header_patch(decoder: Decoder) -> u8 {
    version(decoder.bytes()).patch
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_encoder_vk_header_version(decoder: Decoder, out: Out<u16>) {
    put(out, u16::from_le_bytes(Place::start_of(decoder.bytes()).plus(layout::VULKAN_VERSION_AT).read()));
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_header_section_info(decoder: Decoder, section: u32, out: Out<SectionInfo>) {
    let known = is_in_range(section, layout::SECTION_NAMES.len(), "section");
    put(out, if known { section_info(decoder.bytes(), section as usize) } else { SectionInfo::default() });
}
