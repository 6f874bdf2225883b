//! The module table: each module's SPIR-V or source, or a placeholder that names a language and holds no code.

use super::flatbuffer::{Table, Vector};
use super::verify::verify;
use super::{DECODER_BYTES, Decoder, Out, Section, Span, create, put};
use crate::schema::{Field, Language, Module, ModuleTable, Source, Spirv};
use std::ffi::c_char;

fn module(decoder: Decoder, index: u32) -> Table {
    decoder.root().vector(ModuleTable::Modules).table(index, "module")
}

fn is_in(module: Table, language: Language) -> bool {
    module.u8(Module::Language) == language as u8
}

/// The module's words or characters, if it is in that language.
fn code(module: Table, language: Language) -> Vector {
    match language {
        _ if !is_in(module, language) => Vector::default(),
        Language::Spirv => module.table(Module::Code).vector(Spirv::Words),
        Language::Glsl | Language::Hlsl => module.table(Module::Code).vector(Source::Code),
    }
}

fn source(module: Table, language: Language) -> *const c_char {
    let code = code(module, language);
    if code.len() == 0 { std::ptr::null() } else { code.text() }
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_module_table_decoder_mem_reqs() -> usize {
    DECODER_BYTES
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_decoder_create_module_table_decoder(
    data: *const u8,
    size: u64,
    memory: Out<Section>,
) -> Decoder {
    unsafe { create(data, size, memory, |section| verify(section, ModuleTable::KINDS, "module table")) }
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_module_table_num_entries(decoder: Decoder) -> usize {
    decoder.root().vector(ModuleTable::Modules).len()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_module_type(decoder: Decoder, index: u32) -> u32 {
    module(decoder, index).u8(Module::Type).into()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_module_name(decoder: Decoder, index: u32) -> *const c_char {
    module(decoder, index).vector(Module::Name).text()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_module_entry_point(decoder: Decoder, index: u32) -> *const c_char {
    module(decoder, index).vector(Module::EntryPoint).text()
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_module_is_spirv(decoder: Decoder, index: u32) -> bool {
    is_in(module(decoder, index), Language::Spirv)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_module_is_glsl(decoder: Decoder, index: u32) -> bool {
    is_in(module(decoder, index), Language::Glsl)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_module_is_hlsl(decoder: Decoder, index: u32) -> bool {
    is_in(module(decoder, index), Language::Hlsl)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_module_has_spirv_code(decoder: Decoder, index: u32) -> bool {
    code(module(decoder, index), Language::Spirv).len() > 0
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_module_has_glsl_code(decoder: Decoder, index: u32) -> bool {
    code(module(decoder, index), Language::Glsl).len() > 0
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_module_has_hlsl_code(decoder: Decoder, index: u32) -> bool {
    code(module(decoder, index), Language::Hlsl).len() > 0
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_spirv_module_code(decoder: Decoder, index: u32, out: Out<Span<u32>>) {
    put(out, Span::of_vector(code(module(decoder, index), Language::Spirv)));
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_module_glsl_code(decoder: Decoder, index: u32) -> *const c_char {
    source(module(decoder, index), Language::Glsl)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_module_hlsl_code(decoder: Decoder, index: u32) -> *const c_char {
    source(module(decoder, index), Language::Hlsl)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_module_has_spirv(decoder: Decoder, index: u32) -> bool {
    mlsdk_decoder_module_is_spirv(decoder, index)
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_decoder_get_module_code(decoder: Decoder, index: u32, out: Out<Span<u32>>) {
    mlsdk_decoder_get_spirv_module_code(decoder, index, out);
}
