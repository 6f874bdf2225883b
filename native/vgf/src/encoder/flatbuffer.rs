//! Builds one FlatBuffer section. The builder would panic at 2 GiB, so every addition first checks for room.

use crate::report::{Result, ensure};
use crate::schema::Field;
use flatbuffers::{FlatBufferBuilder, Push, UnionWIPOffset, WIPOffset, field_index_to_field_offset};

const MAX_SECTION_BYTES: usize = 1 << 29;

/// A table, vector or string that is already in the section.
pub type Offset = WIPOffset<UnionWIPOffset>;

#[derive(Clone, Copy)]
pub enum Value {
    U8(u8),
    U32(u32),
    Child(Offset),
    Absent,
}

#[derive(Default)]
pub struct SectionBuilder(FlatBufferBuilder<'static>);

impl SectionBuilder {
    fn reserve(&self, bytes: usize) -> Result {
        let total = self.0.unfinished_data().len().saturating_add(bytes);
        ensure!(total <= MAX_SECTION_BYTES, "a VGF table would exceed {} MiB, the limit", MAX_SECTION_BYTES >> 20);
        Ok(())
    }

    pub fn text(&mut self, text: &str) -> Result<Offset> {
        self.reserve(text.len())?;
        Ok(self.0.create_string(text).as_union_value())
    }

    pub fn vector<T: Push + 'static>(&mut self, elements: &[T]) -> Result<Value> {
        self.reserve(size_of_val(elements))?;
        Ok(Value::Child(self.0.create_vector(elements).as_union_value()))
    }

    pub fn table<F: Field>(&mut self, fields: &[(F, Value)]) -> Result<Offset> {
        self.reserve(size_of_val(fields))?;
        let start = self.0.start_table();
        for &(field, value) in fields {
            let slot = field_index_to_field_offset(field.slot() as u16);
            match value {
                Value::U8(number) => self.0.push_slot_always(slot, number),
                Value::U32(number) => self.0.push_slot_always(slot, number),
                Value::Child(offset) => self.0.push_slot_always(slot, offset),
                Value::Absent => {}
            }
        }
        Ok(self.0.end_table(start).as_union_value())
    }

    pub fn finish<F: Field>(&mut self, root: &[(F, Value)]) -> Result<Vec<u8>> {
        let root = self.table(root)?;
        let mut builder = std::mem::take(&mut self.0);
        builder.finish_minimal(root);
        Ok(builder.finished_data().to_vec())
    }
}
