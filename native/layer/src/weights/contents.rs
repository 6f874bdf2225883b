//! Hashes and copies the bytes of weights, on as many cores as their size is worth.

use crate::cache::{Key, KeyBuilder};
use crate::error::Fallible;
use crate::{table::lock, threads};
use std::sync::Mutex;
use xxhash_rust::xxh3::xxh3_128;

const PIECE_BYTES: usize = 1 << 20;

/// Less work than this is done before a thread has started.
const BYTES_PER_THREAD: usize = 4 << 20;

/// The bytes of each of a plan's uploads, and their hashes.
pub struct Contents<'a> {
    pub bytes: Vec<&'a [u8]>,
    pub hashes: Vec<Key>,
}

impl<'a> Contents<'a> {
    pub fn hash(bytes: Vec<&'a [u8]>) -> Fallible<Self> {
        let pieces: Vec<_> = bytes.iter().flat_map(|bytes| bytes.chunks(PIECE_BYTES)).collect();
        let threads = bytes.iter().map(|bytes| bytes.len()).sum::<usize>() / BYTES_PER_THREAD;
        let mut hashed = threads::map(&pieces, threads, |piece| Ok(xxh3_128(piece).to_le_bytes()))?.into_iter();
        let join = |bytes: &&[u8]| {
            let own = hashed.by_ref().take(bytes.len().div_ceil(PIECE_BYTES));
            own.fold(KeyBuilder::new("contents"), KeyBuilder::with).finish()
        };
        Ok(Self { hashes: bytes.iter().map(join).collect(), bytes })
    }
}

/// Copies each source to its target.
pub fn fill(pairs: Vec<(&[u8], &mut [u8])>) -> Fallible {
    let threads = pairs.iter().map(|(source, _)| source.len()).sum::<usize>() / BYTES_PER_THREAD;
    let pieces =
        pairs.into_iter().flat_map(|(source, target)| source.chunks(PIECE_BYTES).zip(target.chunks_mut(PIECE_BYTES)));
    let pieces: Vec<_> = pieces.map(|(source, target)| (source, Mutex::new(target))).collect();
    let copy = |(source, target): &(&[u8], Mutex<&mut [u8]>)| {
        lock(target).copy_from_slice(source);
        Ok(())
    };
    threads::map(&pieces, threads, copy).map(drop)
}
