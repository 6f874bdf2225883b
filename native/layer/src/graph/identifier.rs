//! Pipelines by identifier. No module or constants come with one, so the application's cache holds all that the
//! pipeline is built from. Each upload is an entry of its own, which pipelines with the same weights share.

use crate::cache::{Entry, Key, KeyBuilder, application::ApplicationCache};
use crate::weights::Contents;
use crate::{compiler::Compiled, ffi};

pub fn of(compiled: &Compiled, contents: &Contents) -> Key {
    KeyBuilder::new("identifier").with(compiled.key).with(contents.hashes.as_flattened()).finish()
}

pub fn store(cache: &ApplicationCache, compiled: &Compiled, sets: &[u32], contents: &Contents) {
    for (&hash, bytes) in contents.hashes.iter().zip(&contents.bytes).filter(|(hash, _)| cache.get(**hash).is_none()) {
        cache.insert(hash, Entry::from([bytes.to_vec()]));
    }
    let parts = [&compiled.key[..], ffi::bytes_of(sets), contents.hashes.as_flattened()];
    cache.insert(of(compiled, contents), Entry::from(parts.map(<[u8]>::to_vec)));
}

pub struct Stored {
    pub plan_key: Key,
    pub sets: Vec<u32>,
    hashes: Vec<Key>,
    uploads: Vec<Entry>,
}

impl Stored {
    pub fn find(cache: &ApplicationCache, identifier: &[u8]) -> Option<Self> {
        let entry = cache.get(identifier.try_into().ok()?)?;
        let [plan_key, sets, hashes] = &*entry else { return None };
        let hashes: Vec<Key> = hashes.as_chunks().0.to_vec();
        let uploads =
            hashes.iter().map(|&hash| cache.get(hash).filter(|entry| entry.len() == 1)).collect::<Option<_>>()?;
        Some(Self { plan_key: plan_key.as_slice().try_into().ok()?, sets: ffi::words_of(sets), hashes, uploads })
    }

    pub fn contents(&self) -> Contents<'_> {
        Contents { bytes: self.uploads.iter().map(|entry| &entry[0][..]).collect(), hashes: self.hashes.clone() }
    }
}
