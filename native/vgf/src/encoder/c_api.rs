//! The encoder's C calls: they turn pointers into slices and strings, and leave the rest to [`Encoder`].
//!
//! Arm's calls have no way to fail. So the first failure marks the encoder, and writing it then fails.

use super::file::write_atomically;
use super::{Code, Encoder, Resource, Segment};
use crate::layout::NONE;
use crate::report::{Result, ensure, error};
use crate::schema::{Category, Language};
use std::ffi::{CStr, c_char, c_void};
use std::io::{self, Write};

type Handle<'a> = Option<&'a mut Encoder>;

/// What C gets from an adder: a struct that holds only the new entry's index, which is [`NONE`] after a failure.
#[repr(C)]
struct Reference(u32);

fn add(encoder: Handle, change: impl FnOnce(&mut Encoder) -> Result<u32>) -> Reference {
    Reference(edit(encoder, change).unwrap_or(NONE))
}

fn edit<T>(encoder: Handle, change: impl FnOnce(&mut Encoder) -> Result<T>) -> Option<T> {
    present(encoder).and_then(|encoder| encoder.edit(change)).ok()
}

fn present(encoder: Handle<'_>) -> Result<&mut Encoder> {
    encoder.ok_or_else(|| error!("the encoder is null"))
}

/// # Safety
/// `data` is null, or points to `count` elements.
unsafe fn list<'a, T>(data: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    ensure!(!data.is_null() && data.is_aligned(), "a list of {count} elements is null or misaligned");
    Ok(unsafe { std::slice::from_raw_parts(data, count) })
}

/// # Safety
/// `data` is null, which reads as empty, or a C string.
unsafe fn text<'a>(data: *const c_char) -> Result<&'a str> {
    if data.is_null() {
        return Ok("");
    }
    unsafe { CStr::from_ptr(data) }.to_str().map_err(|_| error!("a name, path or source is not UTF-8"))
}

/// # Safety
/// As for [`list`], and for [`text`] on each element.
unsafe fn texts<'a>(data: *const *const c_char, count: usize) -> Result<Vec<&'a str>> {
    unsafe { list(data, count)?.iter().map(|&name| text(name)).collect() }
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_encoder_create(vulkan_version: u16) -> Box<Encoder> {
    Box::new(Encoder::new(vulkan_version))
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_encoder_destroy(encoder: Option<Box<Encoder>>) {
    drop(encoder);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_encoder_add_spirv_module(
    encoder: Handle,
    module_type: u32,
    name: *const c_char,
    entry_point: *const c_char,
    words: *const u32,
    word_count: usize,
) -> Reference {
    add(encoder, |encoder| unsafe {
        encoder.add_module(module_type, text(name)?, text(entry_point)?, Code::Spirv(list(words, word_count)?))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_encoder_add_source_module(
    encoder: Handle,
    module_type: u32,
    name: *const c_char,
    entry_point: *const c_char,
    shader_type: u32,
    source: *const c_char,
) -> Reference {
    add(encoder, |encoder| {
        let language = match shader_type {
            0 => Language::Glsl,
            1 => Language::Hlsl,
            _ => return Err(error!("unknown shader type {shader_type}")),
        };
        unsafe {
            encoder.add_module(module_type, text(name)?, text(entry_point)?, Code::Source(language, text(source)?))
        }
    })
}

/// # Safety
/// As for [`list`], on `shape` and `strides`.
unsafe fn add_resource(
    encoder: Handle,
    category: Category,
    descriptor_type: u32,
    format: u32,
    shape: (*const i64, usize),
    strides: (*const i64, usize),
    group: Option<u32>,
) -> Reference {
    add(encoder, |encoder| {
        let (shape, strides) = unsafe { (list(shape.0, shape.1)?.to_vec(), list(strides.0, strides.1)?.to_vec()) };
        let index = encoder.add_resource(Resource {
            category,
            descriptor_type,
            format,
            shape,
            strides,
            sampler: None,
            alias_group: NONE,
        });
        if let Some(group) = group {
            encoder.set_alias_group(index, group)?;
        }
        Ok(index)
    })
}

/// These calls differ only in their category, and in whether they end with an alias group.
macro_rules! resource_adders {
    ($($name:ident($category:ident $(, $group:ident)?);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            encoder: Handle,
            descriptor_type: u32,
            format: u32,
            shape: *const i64,
            rank: usize,
            strides: *const i64,
            stride_count: usize,
            $($group: u32,)?
        ) -> Reference {
            let (shape, strides, group) = ((shape, rank), (strides, stride_count), [$($group)?].first().copied());
            unsafe { add_resource(encoder, Category::$category, descriptor_type, format, shape, strides, group) }
        }
    )*};
}

resource_adders! {
    mlsdk_encoder_add_input_resource(Input);
    mlsdk_encoder_add_output_resource(Output);
    mlsdk_encoder_add_intermediate_resource(Intermediate);
    mlsdk_encoder_add_input_resource_with_alias_group(Input, group);
    mlsdk_encoder_add_output_resource_with_alias_group(Output, group);
    mlsdk_encoder_add_intermediate_resource_with_alias_group(Intermediate, group);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_encoder_add_constant_resource(
    encoder: Handle,
    format: u32,
    shape: *const i64,
    rank: usize,
    strides: *const i64,
    stride_count: usize,
) -> Reference {
    unsafe { add_resource(encoder, Category::Constant, NONE, format, (shape, rank), (strides, stride_count), None) }
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_encoder_add_sampler_config(
    encoder: Handle,
    resource: Reference,
    min_filter: u32,
    mag_filter: u32,
    address_mode_u: u32,
    address_mode_v: u32,
    border_color: u32,
) {
    edit(encoder, |encoder| {
        encoder.set_sampler(resource.0, [min_filter, mag_filter, address_mode_u, address_mode_v, border_color])
    });
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_encoder_set_alias_group(encoder: Handle, resource: Reference, group: u32) {
    edit(encoder, |encoder| encoder.set_alias_group(resource.0, group));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_encoder_add_constant(
    encoder: Handle,
    resource: Reference,
    data: *const u8,
    size: usize,
    sparsity_dimension: i64,
) -> Reference {
    add(encoder, |encoder| encoder.add_constant(resource.0, unsafe { list(data, size)? }, sparsity_dimension))
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_encoder_add_binding_slot(encoder: Handle, binding: u32, resource: Reference) -> Reference {
    add(encoder, |encoder| encoder.add_binding_slot(binding, resource.0))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_encoder_add_descriptor_set_info(
    encoder: Handle,
    slots: *const u32,
    slot_count: usize,
    set_index: u32,
) -> Reference {
    add(encoder, |encoder| encoder.add_descriptor_set(unsafe { list(slots, slot_count)? }, set_index))
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_encoder_add_push_const_range(
    encoder: Handle,
    stage_flags: u32,
    offset: u32,
    size: u32,
) -> Reference {
    add(encoder, |encoder| encoder.add_push_constant_range(stage_flags, offset, size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_encoder_add_segment_info_with_constant_bindings(
    encoder: Handle,
    module: Reference,
    name: *const c_char,
    sets: *const u32,
    set_count: usize,
    inputs: *const u32,
    input_count: usize,
    outputs: *const u32,
    output_count: usize,
    constants: *const [u32; 2],
    constant_count: usize,
    dispatch_shape: Option<&[u32; 3]>,
    ranges: *const u32,
    range_count: usize,
) -> Reference {
    add(encoder, |encoder| unsafe {
        encoder.add_segment(&Segment {
            module: module.0,
            name: text(name)?,
            sets: list(sets, set_count)?,
            inputs: list(inputs, input_count)?,
            outputs: list(outputs, output_count)?,
            constants: list(constants, constant_count)?,
            dispatch_shape: dispatch_shape.copied().unwrap_or_default(),
            ranges: list(ranges, range_count)?,
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_encoder_add_segment_info(
    encoder: Handle,
    module: Reference,
    name: *const c_char,
    sets: *const u32,
    set_count: usize,
    inputs: *const u32,
    input_count: usize,
    outputs: *const u32,
    output_count: usize,
    constants: *const u32,
    constant_count: usize,
    dispatch_shape: Option<&[u32; 3]>,
    ranges: *const u32,
    range_count: usize,
) -> Reference {
    add(encoder, |encoder| unsafe {
        let bindings: Vec<_> = list(constants, constant_count)?.iter().map(|&index| [index, index]).collect();
        Ok(mlsdk_encoder_add_segment_info_with_constant_bindings(
            Some(encoder),
            module,
            name,
            sets,
            set_count,
            inputs,
            input_count,
            outputs,
            output_count,
            bindings.as_ptr(),
            bindings.len(),
            dispatch_shape,
            ranges,
            range_count,
        )
        .0)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_encoder_add_model_sequence_inputs_outputs(
    encoder: Handle,
    inputs: *const u32,
    input_count: usize,
    input_names: *const *const c_char,
    input_name_count: usize,
    outputs: *const u32,
    output_count: usize,
    output_names: *const *const c_char,
    output_name_count: usize,
) {
    edit(encoder, |encoder| unsafe {
        encoder.add_inputs(list(inputs, input_count)?, &texts(input_names, input_name_count)?)?;
        encoder.add_outputs(list(outputs, output_count)?, &texts(output_names, output_name_count)?)
    });
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_encoder_finish(encoder: Handle) {
    edit(encoder, Encoder::finish);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mlsdk_encoder_write_to_file(encoder: Handle, path: *const c_char) -> bool {
    let attempt = || {
        let file = present(encoder)?.finished()?;
        let path = unsafe { text(path)? };
        write_atomically(path.as_ref(), |output| file.write_to(output))
            .map_err(|cause| error!("cannot write {path}: {cause}"))
    };
    attempt().is_ok()
}

type WriteCallback = extern "C" fn(context: *mut c_void, data: *const u8, size: usize) -> bool;

struct CallbackWriter(WriteCallback, *mut c_void);

impl Write for CallbackWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0(self.1, bytes.as_ptr(), bytes.len()) { Ok(bytes.len()) } else { Err(io::ErrorKind::Other.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn scoria_vgf_encoder_write(encoder: Handle, callback: Option<WriteCallback>, context: *mut c_void) -> bool {
    let attempt = || {
        let file = present(encoder)?.finished()?;
        let callback = callback.ok_or_else(|| error!("the write callback is null"))?;
        file.write_to(&mut CallbackWriter(callback, context)).map_err(|_| error!("the output refused the VGF's bytes"))
    };
    attempt().is_ok()
}
