//! The records that tensor descriptors point to, laid out as `src/compiler/plan/view-record.ts` says. They are cut from mapped
//! slabs, so that creating a tensor seldom allocates device memory.

use super::Placement;
use super::replay;
use crate::driver::Driver;
use crate::driver::buffer::{Access, Addresses, Buffer};
use crate::error::Fallible;
use crate::ffi::vk;
use crate::table::lock;
use std::sync::{Arc, Mutex};

const RANK: usize = 2;
const EXTENTS: usize = 4;
const STRIDES: usize = 10;
const WORDS: usize = 16;

pub const RECORD_BYTES: u64 = 4 * WORDS as u64;
const SLAB_BYTES: u64 = 1 << 16;

/// All that a descriptor needs of a record.
#[derive(Clone, Copy)]
pub struct Location {
    pub range: vk::DescriptorBufferInfo,
    pub address: u64,
    pub replay: Addresses,
}

#[derive(Clone)]
struct Slot {
    slab: Arc<Buffer>,
    offset: u64,
}

type FreeSlots = Arc<Mutex<Vec<Slot>>>;

#[derive(Default)]
pub struct Records {
    free: FreeSlots,
    null: Mutex<Option<Record>>,
}

impl Records {
    pub unsafe fn take(&self, driver: &Arc<Driver>) -> Fallible<Record> {
        let mut free = lock(&self.free);
        if free.is_empty() {
            let slab = Arc::new(Buffer::new(driver, SLAB_BYTES, Access::Both)?);
            let step = RECORD_BYTES.max(driver.capabilities.properties.limits.min_storage_buffer_offset_alignment);
            free.extend((0..SLAB_BYTES / step).rev().map(|index| Slot { slab: slab.clone(), offset: index * step }));
        }
        let slot = free.pop().expect("a slab has slots");
        Ok(Record::new(slot, Addresses::default(), Some(self.free.clone())))
    }

    /// What a null descriptor points to: no extents, and its own address, as shaders read there when out of bounds.
    pub unsafe fn null(&self, driver: &Arc<Driver>) -> Fallible<Location> {
        let mut null = lock(&self.null);
        if let Some(record) = &*null {
            return Ok(record.location);
        }
        let record = null.insert(self.take(driver)?);
        record.store(record.location.address, &[], &[]);
        Ok(record.location)
    }
}

pub struct Record {
    pub location: Location,
    slot: Slot,
    /// Where the slot goes back to.
    pool: Option<FreeSlots>,
}

impl Record {
    fn new(slot: Slot, replay: Addresses, pool: Option<FreeSlots>) -> Self {
        let Slot { slab, offset } = &slot;
        let range =
            vk::DescriptorBufferInfo { buffer: slab.buffer.handle, offset: slab.offset + offset, range: RECORD_BYTES };
        Self { location: Location { range, address: slab.address + offset, replay }, slot, pool }
    }

    /// A record in a buffer of its own, which a later run can create at the same address.
    pub unsafe fn replayable(driver: &Arc<Driver>, addresses: Addresses) -> Fallible<Self> {
        let slab = Arc::new(Buffer::create(driver, RECORD_BYTES, Access::Both, Some(addresses))?);
        let replay = replay::addresses_of(driver, &slab);
        Ok(Self::new(Slot { slab, offset: 0 }, replay, None))
    }

    pub unsafe fn write(&self, Placement { address, layout, .. }: &Placement) {
        self.store(*address, &layout.extents, &layout.strides);
    }

    unsafe fn store(&self, address: u64, extents: &[u64], strides: &[u64]) {
        let mut words = [0u32; WORDS];
        words[..RANK].copy_from_slice(&[address as u32, (address >> 32) as u32]);
        words[RANK] = extents.len() as u32;
        for (axis, (&extent, &stride)) in extents.iter().zip(strides).enumerate() {
            (words[EXTENTS + axis], words[STRIDES + axis]) = (extent as u32, stride as u32);
        }
        self.slot.slab.mapped.add(self.slot.offset as usize).cast::<[u32; WORDS]>().write(words);
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            lock(pool).push(self.slot.clone());
        }
    }
}
