//! A finished VGF, and how it reaches a stream or the disk.

use crate::layout::{self, Version};
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

pub struct Constant {
    pub resource: u32,
    pub sparsity_dimension: i32,
    pub data: Vec<u8>,
}

pub struct File {
    pub vulkan_version: u16,
    /// The modules, the sequence and the resources.
    pub tables: [Vec<u8>; 3],
    pub constants: Vec<Constant>,
}

fn padded(bytes: &[u8]) -> u64 {
    bytes.len().next_multiple_of(layout::ALIGNMENT) as u64
}

impl File {
    pub fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        let (records, data_bytes) = self.constant_records();
        let header = self.header(records.len() as u64 + data_bytes);
        let data = self.constants.iter().map(|constant| &constant.data);
        for part in [&header].into_iter().chain(&self.tables).chain([&records]).chain(data) {
            output.write_all(part)?;
            output.write_all(&[0; layout::ALIGNMENT][..padded(part) as usize - part.len()])?;
        }
        output.flush()
    }

    fn header(&self, constant_bytes: u64) -> Vec<u8> {
        let Version { major, minor, patch } = Version::LATEST;
        let mut header = layout::MAGIC.to_vec();
        header.extend(self.vulkan_version.to_le_bytes());
        header.resize(layout::VERSION_AT, 0);
        header.extend([major, minor, patch]);
        header.resize(layout::SECTION_TABLE_AT, 0);
        let mut offset = layout::HEADER_BYTES as u64;
        for size in self.tables.iter().map(|table| table.len() as u64).chain([constant_bytes]) {
            header.extend(offset.to_le_bytes());
            header.extend(size.to_le_bytes());
            offset += size.next_multiple_of(layout::ALIGNMENT as u64);
        }
        header.resize(layout::HEADER_BYTES, 0);
        header
    }

    /// The table that precedes the constants' data, and the size of that data.
    fn constant_records(&self) -> (Vec<u8>, u64) {
        let mut records = layout::CONSTANTS_MAGIC.to_vec();
        records.extend((self.constants.len() as u64).to_le_bytes());
        let mut offset = 0_u64;
        for constant in &self.constants {
            records.extend(constant.resource.to_le_bytes());
            records.extend(constant.sparsity_dimension.to_le_bytes());
            records.extend((constant.data.len() as u64).to_le_bytes());
            records.extend(offset.to_le_bytes());
            offset += padded(&constant.data);
        }
        (records, offset)
    }
}

/// Writes beside `path` and renames, so that a failure leaves the old file whole. Pipes and devices are written directly.
pub fn write_atomically(path: &Path, write: impl Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    static SERIAL: AtomicU32 = AtomicU32::new(0);
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return write(&mut BufWriter::new(fs::File::create(path)?));
    }
    // Through a link, it is the file linked to that is replaced.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut temporary = target.clone().into_os_string();
    temporary.push(format!(".{}-{}.tmp", std::process::id(), SERIAL.fetch_add(1, Ordering::Relaxed)));
    let file = fs::File::create_new(&temporary)?;
    let replace = || {
        if let Some(metadata) = existing {
            file.set_permissions(metadata.permissions())?;
        }
        write(&mut BufWriter::new(&file))?;
        file.sync_all()?;
        fs::rename(&temporary, &target)
    };
    replace().inspect_err(|_| drop(fs::remove_file(&temporary)))
}
