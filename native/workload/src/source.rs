//! Where a workload's bytes are. Weights stay there until a pipeline is made.

use crate::error::{Fallible, require};
use scoria_common::ffi;
use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

/// The widest element of a constant.
const ALIGNMENT: usize = 8;

pub enum Source {
    File(Mutex<File>, u64),
    /// The application keeps these bytes for as long as the workload lives.
    Borrowed(&'static [u8]),
    Words(Vec<u32>),
}

impl Source {
    pub fn open(path: &Path) -> Fallible<Self> {
        let file = File::open(path).map_err(|error| format!("cannot open it: {error}"))?;
        let about = file.metadata().map_err(|error| format!("cannot read it: {error}"))?;
        require!(about.is_file(), "it is not a file");
        Ok(Self::File(Mutex::new(file), about.len()))
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::File(_, size) => *size,
            Self::Borrowed(bytes) => bytes.len() as u64,
            Self::Words(words) => size_of_val(words.as_slice()) as u64,
        }
    }

    /// The result is aligned for any element, although older VGFs do not align their constants.
    pub fn read(&self, offset: u64, length: usize) -> Fallible<Cow<'_, [u8]>> {
        require!(offset.saturating_add(length as u64) <= self.size(), "a read lies outside the workload's data");
        let all = match self {
            Self::Borrowed(bytes) => bytes,
            Self::Words(words) => ffi::bytes_of(words),
            Self::File(file, _) => {
                let mut bytes = Vec::new();
                bytes.try_reserve_exact(length).map_err(|_| format!("there is no memory for {length} bytes"))?;
                bytes.resize(length, 0);
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes));
                return read.map(|()| bytes.into()).map_err(|error| format!("cannot read the VGF: {error}"));
            }
        };
        let bytes = &all[offset as usize..][..length];
        Ok(if bytes.as_ptr().addr() % ALIGNMENT == 0 { bytes.into() } else { bytes.to_vec().into() })
    }
}
