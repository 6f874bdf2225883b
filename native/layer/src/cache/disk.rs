//! The cache on disk: one file for each entry, renamed into place, so processes need no lock to share it. Whatever
//! goes wrong, the answer is a miss.

use super::{Entry, Key, archive, hex};
use crate::files;
use crate::log::Topic;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

const EXTENSION: &str = "scoria-cache";

/// A partial file this old has lost its writer.
const ABANDONED: Duration = Duration::from_secs(600);

/// Listing the folder is slow, so it is trimmed at a process's first write and then after each such share of its limit.
const TRIM_SHARE: u64 = 8;
static WRITTEN_SINCE_TRIM: AtomicU64 = AtomicU64::new(u64::MAX / 2);

#[derive(Clone)]
pub struct DiskCache {
    folder: PathBuf,
    max_bytes: u64,
}

/// Entries hold code for the GPU, so they count only if nobody else could have written them.
#[cfg(unix)]
fn is_private(metadata: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    unsafe extern "C" {
        safe fn geteuid() -> u32;
    }
    metadata.uid() == geteuid() && metadata.mode() & 0o022 == 0
}

#[cfg(not(unix))]
fn is_private(_: &fs::Metadata) -> bool {
    true
}

fn file_name(key: Key) -> String {
    format!("{}.{EXTENSION}", hex(&key))
}

impl DiskCache {
    pub fn new(folder: PathBuf, max_bytes: u64) -> Self {
        Self { folder, max_bytes }
    }

    fn read(&self, key: Key) -> io::Result<Vec<u8>> {
        let path = self.folder.join(file_name(key));
        // Opening anything else, such as a pipe, could block.
        if !fs::symlink_metadata(&path)?.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        let mut file = File::options().read(true).write(cfg!(windows)).open(path)?;
        let metadata = file.metadata()?;
        if !is_private(&metadata) || metadata.len() > self.max_bytes {
            return Err(io::Error::other("it is too large, or another user can write to it"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // Trimming removes the entries unused for longest.
        let _ = file.set_modified(SystemTime::now());
        Ok(bytes)
    }

    pub fn get(&self, key: Key) -> Option<Entry> {
        let entry = self.read(key).and_then(|bytes| match archive::decode(&bytes).as_deref() {
            Some([stored_key, parts @ ..]) if *stored_key == key => {
                Ok(parts.iter().map(|part| part.to_vec()).collect())
            }
            _ => Err(io::Error::other("it is damaged")),
        });
        if let Some(error) = entry.as_ref().err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            Topic::Common.warning(format_args!("ignoring cache entry {}: {error}", file_name(key)));
        }
        entry.ok()
    }

    pub fn put(&self, key: Key, entry: &Entry) {
        let parts: Vec<&[u8]> = std::iter::once(&key[..]).chain(entry.iter().map(Vec::as_slice)).collect();
        let size = archive::encoded_length(&parts) as u64;
        let share = self.max_bytes / TRIM_SHARE;
        if size > self.max_bytes - share {
            return;
        }
        let mut result = files::write(&self.folder, &file_name(key), &archive::encode(&parts));
        if WRITTEN_SINCE_TRIM.fetch_add(size, Relaxed) + size > share {
            WRITTEN_SINCE_TRIM.store(0, Relaxed);
            result = result.and(self.trim(self.max_bytes - share));
        }
        if let Err(error) = result {
            Topic::Common.warning(format_args!("cannot write to the cache in {}: {error}", self.folder.display()));
        }
    }

    /// Touches only the layer's own files, since the user may have chosen a folder with others in it.
    fn trim(&self, keep_bytes: u64) -> io::Result<()> {
        let mut entries = Vec::new();
        for file in fs::read_dir(&self.folder)?.flatten() {
            let (path, Ok(metadata)) = (file.path(), file.metadata()) else { continue };
            let age = metadata.modified()?.elapsed().unwrap_or_default();
            match path.extension().and_then(|extension| extension.to_str()) {
                Some(EXTENSION) => entries.push((age, metadata.len(), path)),
                Some(files::PARTIAL) if age > ABANDONED => drop(fs::remove_file(path)),
                _ => {}
            }
        }
        entries.sort_unstable();
        let mut total = 0;
        for (_, size, path) in entries {
            total += size;
            if total > keep_bytes {
                // Another process may have got there first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
