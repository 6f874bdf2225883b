//! Files that appear whole or not at all.

use crate::log::Topic;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

/// The extension of a file that is still being written, or whose writer was killed.
pub const PARTIAL: &str = "scoria-partial";

/// A name that no other call gives, in this process or another.
pub fn unique_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    // Containers that share a folder may also share process numbers.
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    format!("{time}-{}-{}", std::process::id(), COUNT.fetch_add(1, Relaxed))
}

/// Creates the folder and its parents, for this user alone.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Writes a file that only this user can read, and then gives it its name.
pub fn write(folder: &Path, name: &str, content: &[u8]) -> io::Result<()> {
    create_folder(folder)?;
    let partial = folder.join(format!("{}.{PARTIAL}", unique_name()));
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(&partial)?;
    let written = file.write_all(content);
    drop(file);
    written.and_then(|()| fs::rename(&partial, folder.join(name))).inspect_err(|_| drop(fs::remove_file(&partial)))
}

/// Writes a file that the user asked for. Failing to do so does not fail the application.
pub fn report(folder: &Path, name: &str, content: &[u8]) {
    if let Err(error) = write(folder, name, content) {
        Topic::Common.error(format_args!("cannot write {}: {error}", folder.join(name).display()));
    }
}
