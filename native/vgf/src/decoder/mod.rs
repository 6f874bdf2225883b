//! The decoders. Each is only the address and size of a section that has passed its checks, kept in the caller's memory.

mod constants;
mod flatbuffer;
mod header;
mod modules;
mod resources;
mod sequence;
mod verify;

use crate::report::{Result, ensure};
use flatbuffer::{Handle, Place, Table, Vector};
use std::mem::MaybeUninit;

/// Packed, so that the caller's memory may have any alignment. `decoder.hpp` reserves room for exactly this.
#[repr(C, packed)]
struct Section {
    data: *const u8,
    size: usize,
}

const DECODER_BYTES: usize = size_of::<Section>();

/// A decoder as C passes it. A null one reads as an empty section.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
struct Decoder<'a>(Option<&'a Section>);

impl<'a> Decoder<'a> {
    fn bytes(self) -> &'a [u8] {
        // SAFETY: only `create` makes a `Section`, and its caller keeps the bytes alive.
        self.0.map_or(&[], |section| unsafe { std::slice::from_raw_parts(section.data, section.size) })
    }

    fn root(self) -> Table<'a> {
        Table::root(self.bytes())
    }

    fn table(self, handle: Handle) -> Table<'a> {
        Table(Place::from_handle(self.bytes(), handle))
    }

    fn vector(self, handle: Handle) -> Vector<'a> {
        Vector(Place::from_handle(self.bytes(), handle))
    }
}

/// Memory that C gives for a result. A null one is left alone.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

fn put<T>(out: Out<T>, value: T) {
    if let Some(out) = out {
        out.write(value);
    }
}

/// Elements that stay in the file. An empty span has a null address.
#[repr(C)]
struct Span<T> {
    data: *const T,
    size: usize,
}

impl<T> Span<T> {
    fn of_bytes(bytes: &[u8]) -> Self {
        let data = if bytes.is_empty() { std::ptr::null() } else { bytes.as_ptr().cast() };
        Self { data, size: bytes.len() / size_of::<T>() }
    }

    fn of_vector(vector: Vector) -> Self {
        Self::of_bytes(vector.elements(size_of::<T>()).unwrap_or_default())
    }
}

/// Makes a decoder in `memory` if the section passes `check`.
///
/// # Safety
/// `data` is null, or points to `size` bytes that outlive the decoder.
unsafe fn create<'a>(
    data: *const u8,
    size: u64,
    memory: Out<'a, Section>,
    check: impl FnOnce(&[u8]) -> Result,
) -> Decoder<'a> {
    let attempt = || {
        ensure!(!data.is_null() && memory.is_some(), "a decoder needs data, and memory for itself");
        ensure!(isize::try_from(size).is_ok(), "a VGF section of {size} bytes cannot be in memory");
        let section = Section { data, size: size as usize };
        check(Decoder(Some(&section)).bytes())?;
        Ok(Decoder(memory.map(|memory| &*memory.write(section))))
    };
    attempt().unwrap_or_default()
}
