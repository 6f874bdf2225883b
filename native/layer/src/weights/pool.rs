//! Cuts tensors from a few large buffers, since drivers allocate slowly and only so many times.

use crate::driver::Driver;
use crate::driver::buffer::{Access, Buffer, REGION_ALIGNMENT};
use crate::error::Fallible;
use crate::table::lock;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

/// Only a larger tensor makes a larger chunk. A chunk is freed with its last tensor, so this bounds what one can pin.
const CHUNK_BYTES: u64 = 32 << 20;

pub struct Chunk {
    pub buffer: Buffer,
    /// The sizes of the unused ranges, by offset. No two are adjacent.
    gaps: Mutex<BTreeMap<u64, u64>>,
}

/// A range of a chunk, which is free for reuse once this is dropped.
pub struct Span {
    pub chunk: Arc<Chunk>,
    pub offset: u64,
    pub size: u64,
}

impl Span {
    pub fn address(&self) -> u64 {
        self.chunk.buffer.address + self.offset
    }

    fn from_gap(chunk: &Arc<Chunk>, size: u64) -> Option<Self> {
        let mut gaps = lock(&chunk.gaps);
        let (&offset, &room) = gaps.iter().find(|(_, room)| **room >= size)?;
        gaps.remove(&offset);
        gaps.extend((room > size).then_some((offset + size, room - size)));
        Some(Self { chunk: chunk.clone(), offset, size })
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let mut gaps = lock(&self.chunk.gaps);
        let size = self.size + gaps.remove(&(self.offset + self.size)).unwrap_or(0);
        match gaps.range_mut(..self.offset).next_back() {
            Some((start, room)) if start + *room == self.offset => *room += size,
            _ => drop(gaps.insert(self.offset, size)),
        }
    }
}

#[derive(Default)]
pub struct Pool(Vec<Weak<Chunk>>);

impl Pool {
    /// A span for each size. What fits in no gap goes into new chunks, which have no room to spare.
    pub unsafe fn take(&mut self, driver: &Arc<Driver>, access: Access, sizes: &[u64]) -> Fallible<Vec<Span>> {
        let sizes: Vec<_> = sizes.iter().map(|size| size.next_multiple_of(REGION_ALIGNMENT)).collect();
        let mut open: Vec<_> = self.0.iter().filter_map(Weak::upgrade).collect();
        open.retain(|chunk| !lock(&chunk.gaps).is_empty());
        let in_gap = |&size: &u64| open.iter().find_map(|chunk| Span::from_gap(chunk, size));
        let mut spans: Vec<_> = sizes.iter().map(in_gap).collect();

        let limit = CHUNK_BYTES.min(driver.capabilities.max_buffer_bytes() / 2);
        let homeless: Vec<_> = (0..sizes.len()).filter(|&index| spans[index].is_none()).collect();
        for group in runs_within(&homeless, limit, |&index| sizes[index]) {
            let buffer = Buffer::new(driver, group.iter().map(|&index| sizes[index]).sum(), access)?;
            let chunk = Arc::new(Chunk { buffer, gaps: Mutex::default() });
            self.0.push(Arc::downgrade(&chunk));
            let mut offset = 0;
            for &index in group {
                spans[index] = Some(Span { chunk: chunk.clone(), offset, size: sizes[index] });
                offset += sizes[index];
            }
        }
        Ok(spans.into_iter().flatten().collect())
    }

    pub fn forget_unused(&mut self) {
        self.0.retain(|chunk| chunk.strong_count() > 0);
    }
}

/// Splits `items` into runs that each come to no more than `limit`, or are one item.
pub fn runs_within<T>(mut items: &[T], limit: u64, size_of: impl Fn(&T) -> u64) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut total = 0;
        let fits = |item: &&T| {
            total += size_of(item);
            total <= limit
        };
        let count = items.iter().take_while(fits).count();
        items.split_off(..count.max(1))
    })
}
