//! Reads FlatBuffers in place. Every read checks its bounds, and what is absent or out of bounds reads as empty,
//! so neither a wild handle nor a mapped file that changes after verification leads outside the section.
//!
//! The `flatbuffers` crate's reader does not serve: it is unchecked, and its verifier refuses VGF's placeholder modules.

use crate::report::error;
use crate::schema::Field;
use std::ffi::{c_char, c_void};

/// A position in a section: the start of a table, or the length that begins a vector or a string.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    section: &'a [u8],
    at: usize,
}

/// An address inside a section, which C holds in place of a [`Place`]. Null stands for an absent one.
pub type Handle = *const c_void;

impl<'a> Place<'a> {
    pub fn start_of(section: &'a [u8]) -> Self {
        Self { section, at: 0 }
    }

    pub fn from_handle(section: &'a [u8], handle: Handle) -> Self {
        let at = handle.addr().wrapping_sub(section.as_ptr().addr());
        if at < section.len() {
            return Self { section, at };
        }
        if !handle.is_null() {
            error!("the handle does not belong to this decoder");
        }
        Self::default()
    }

    pub fn handle(self) -> Handle {
        self.bytes(1).map_or(std::ptr::null(), |bytes| bytes.as_ptr().cast())
    }

    pub fn position(self) -> usize {
        self.at
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self { at: self.at.saturating_add(bytes), ..self }
    }

    pub fn bytes(self, count: usize) -> Option<&'a [u8]> {
        self.section.get(self.at..)?.get(..count)
    }

    /// The next `N` bytes, or zeros.
    pub fn read<const N: usize>(self) -> [u8; N] {
        self.bytes(N).and_then(|bytes| bytes.try_into().ok()).unwrap_or([0; N])
    }

    pub fn u32(self) -> u32 {
        u32::from_le_bytes(self.read())
    }

    pub fn u64(self) -> u64 {
        u64::from_le_bytes(self.read())
    }

    /// Where the offset that is stored here points.
    pub fn follow(self) -> Self {
        self.plus(self.u32() as usize)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Table<'a>(pub Place<'a>);

impl<'a> Table<'a> {
    pub fn root(section: &'a [u8]) -> Self {
        Self(Place::start_of(section).follow())
    }

    /// Its size, the table's size, and then each field's offset, as 16-bit numbers.
    pub fn vtable(self) -> Option<&'a [u8]> {
        let distance = i32::from_le_bytes(self.0.bytes(4)?.try_into().ok()?);
        let start = Place { at: self.0.at.checked_add_signed((distance as isize).checked_neg()?)?, ..self.0 };
        start.bytes(u16::from_le_bytes(start.read()).into()).filter(|vtable| vtable.len() >= 4)
    }

    pub fn slot(self, slot: usize) -> Option<Place<'a>> {
        let offset = u16::from_le_bytes(*self.vtable()?.get(4 + 2 * slot..)?.first_chunk()?);
        (offset != 0).then(|| self.0.plus(offset.into()))
    }

    fn target(self, field: impl Field) -> Place<'a> {
        self.slot(field.slot()).map(Place::follow).unwrap_or_default()
    }

    pub fn u8(self, field: impl Field) -> u8 {
        self.slot(field.slot()).map_or(0, |place| u8::from_le_bytes(place.read()))
    }

    pub fn u32(self, field: impl Field) -> u32 {
        self.u32_or(field, 0)
    }

    pub fn u32_or(self, field: impl Field, default: u32) -> u32 {
        self.slot(field.slot()).map_or(default, Place::u32)
    }

    pub fn i64(self, field: impl Field) -> i64 {
        self.slot(field.slot()).map_or(0, |place| i64::from_le_bytes(place.read()))
    }

    pub fn table(self, field: impl Field) -> Self {
        Self(self.target(field))
    }

    pub fn vector(self, field: impl Field) -> Vector<'a> {
        Vector(self.target(field))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Vector<'a>(pub Place<'a>);

impl<'a> Vector<'a> {
    pub fn len(self) -> usize {
        self.0.u32() as usize
    }

    /// All the elements' bytes, if they lie inside the section.
    pub fn elements(self, element_bytes: usize) -> Option<&'a [u8]> {
        self.0.plus(4).bytes(self.len().checked_mul(element_bytes)?)
    }

    /// A four-byte element. An index out of range is reported, with `what` the elements are.
    pub fn at(self, index: u32, what: &str) -> Place<'a> {
        if !is_in_range(index, self.len(), what) {
            return Place::default();
        }
        self.0.plus(4).plus((index as usize).saturating_mul(4))
    }

    pub fn table(self, index: u32, what: &str) -> Table<'a> {
        Table(self.at(index, what).follow())
    }

    pub fn is_terminated(self) -> bool {
        self.0.plus(4).plus(self.len()).bytes(1) == Some(&[0])
    }

    /// This vector as a C string, which is empty if the vector is absent.
    pub fn text(self) -> *const c_char {
        if self.is_terminated() { self.0.plus(4).handle().cast() } else { c"".as_ptr() }
    }
}

pub fn is_in_range(index: u32, count: usize, what: &str) -> bool {
    let in_range = (index as usize) < count;
    if !in_range {
        error!("there is no {what} {index}: the count is {count}");
    }
    in_range
}
