//! Plans and driver binaries are kept by the hash of all that decides them: on disk, and in the application's
//! `VkPipelineCache` if it passes one.

pub mod application;
pub mod archive;
mod disk;

use crate::settings::Settings;
use application::ApplicationCache;
use disk::DiskCache;
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3;

pub type Key = [u8; 16];

/// A list of byte strings.
pub type Entry = Arc<[Vec<u8>]>;

/// Builds a key from byte strings, whose boundaries count.
#[derive(Clone)]
pub struct KeyBuilder(Xxh3);

impl KeyBuilder {
    /// `purpose` keeps the keys of different kinds of entry apart.
    pub fn new(purpose: &str) -> Self {
        Self(Xxh3::new()).with(env!("CARGO_PKG_VERSION")).with(purpose)
    }

    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.update(&(part.as_ref().len() as u64).to_le_bytes());
        self.0.update(part.as_ref());
        self
    }

    pub fn finish(self) -> Key {
        self.0.digest128().to_be_bytes()
    }
}

pub fn hex(key: &Key) -> String {
    format!("{:032x}", u128::from_be_bytes(*key))
}

/// The caches that one pipeline's creation uses.
#[derive(Clone)]
pub struct Stores {
    pub application: Option<Arc<ApplicationCache>>,
    disk: Option<DiskCache>,
}

impl Stores {
    pub fn new(settings: &Settings, application: Option<Arc<ApplicationCache>>) -> Self {
        let disk = settings
            .path_or_default("SCORIA_CACHE", "pipelines")
            .map(|folder| DiskCache::new(folder, settings.cache_bytes()));
        Self { application, disk }
    }

    pub fn without_disk(&self) -> Self {
        Self { application: self.application.clone(), disk: None }
    }

    pub fn keeps_anything(&self) -> bool {
        self.application.is_some() || self.disk.is_some()
    }

    /// An entry found on disk joins the application's cache too.
    pub fn get(&self, key: Key) -> Option<Entry> {
        self.application.as_ref().and_then(|cache| cache.get(key)).or_else(|| {
            let entry = self.disk.as_ref()?.get(key)?;
            self.application.iter().for_each(|cache| cache.insert(key, entry.clone()));
            Some(entry)
        })
    }

    pub fn put(&self, key: Key, entry: Entry) {
        self.disk.iter().for_each(|disk| disk.put(key, &entry));
        self.application.iter().for_each(|cache| cache.insert(key, entry.clone()));
    }
}
