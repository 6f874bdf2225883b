//! Finds a job's reply in a file that `scoria precompile` wrote, as `src/compiler/plan/shipped.ts` defines it.
//!
//! The file is part of the application, and as trusted as its executable, so its owner does not matter. It is only
//! read, and only the pieces that are needed. Whatever is wrong with it, the answer is a miss.

use super::Job;
use crate::cache::{Entry, Key, KeyBuilder};
use crate::{ffi, log::Topic};
use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

const MAGIC: &[u8; 8] = b"SCORIAP1";
const HEADER_BYTES: u64 = 8 + 8 + 32;

#[derive(Deserialize)]
struct Blob {
    offset: u64,
    size: u64,
    digest: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    target: usize,
    module: String,
    /// The blob that holds the request's other fields.
    request: usize,
    constants_read: BTreeMap<u32, String>,
    parts: Vec<usize>,
}

#[derive(Deserialize)]
struct Index {
    version: String,
    targets: Vec<Map<String, Value>>,
    blobs: Vec<Blob>,
    replies: Vec<Reply>,
}

fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

fn damaged() -> io::Error {
    io::Error::other("it is damaged")
}

/// Whether a device that reports `has` can run what was compiled for one that reports `needs`.
fn provides(name: &str, has: &Value, needs: &Value) -> bool {
    match (needs, has) {
        // These only steer choices of speed.
        _ if matches!(name, "name" | "deviceId" | "computeUnits" | "driverVersion") => true,
        _ if name == "kind" => (needs == "cpu") == (has == "cpu"),
        (Value::Bool(needs), _) => !needs || has == true,
        (Value::Object(needs), _) => needs.iter().all(|(name, needs)| provides(name, &has[name], needs)),
        (Value::Number(_), Value::Number(_)) if name.starts_with("max") => has.as_u64() >= needs.as_u64(),
        (Value::Array(needs), Value::Array(has)) if name.starts_with("max") => {
            has.len() == needs.len() && has.iter().zip(needs).all(|(has, needs)| provides(name, has, needs))
        }
        (Value::Array(needs), Value::Array(has)) => needs.iter().all(|item| has.contains(item)),
        _ => has == needs,
    }
}

/// Whether a plan for the request `shipped` serves the request `asked`. An application may describe resources and
/// constants in any order, and more of them than the graph uses.
fn serves(shipped: &Map<String, Value>, asked: &Value) -> bool {
    shipped.iter().all(|(name, value)| match (name.as_str(), value, &asked[name]) {
        ("resources" | "constants", Value::Array(needed), Value::Array(given)) => {
            needed.iter().all(|item| given.contains(item))
        }
        (_, _, given) => value == given,
    })
}

struct Archive {
    file: File,
    size: u64,
    /// Where the blobs start.
    start: u64,
}

impl Archive {
    fn read(&self, offset: u64, size: u64) -> io::Result<Vec<u8>> {
        offset.checked_add(size).filter(|&end| end <= self.size).ok_or_else(damaged)?;
        let (mut file, mut bytes) = (&self.file, vec![0; size as usize]);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes).map(|()| bytes)
    }

    fn open(path: &Path) -> io::Result<(Self, Index)> {
        // Opening anything else, such as a pipe, could block.
        let metadata = Some(path.metadata()?).filter(|metadata| metadata.is_file());
        let size = metadata.ok_or_else(|| io::Error::other("it is not a plain file"))?.len();
        let mut this = Self { file: File::open(path)?, size, start: 0 };
        let header = this.read(0, HEADER_BYTES)?;
        let rest =
            header.strip_prefix(MAGIC).ok_or_else(|| io::Error::other("`scoria precompile` did not write it"))?;
        let (length, checksum) = rest.split_first_chunk().ok_or_else(damaged)?;
        let text = this.read(HEADER_BYTES, u64::from_le_bytes(*length))?;
        if Sha256::digest(&text)[..] != *checksum {
            return Err(damaged());
        }
        this.start = HEADER_BYTES + text.len() as u64;
        let index: Index = serde_json::from_slice(&text)?;
        match index.version.as_str() {
            env!("CARGO_PKG_VERSION") => Ok((this, index)),
            other => {
                Err(io::Error::other(format!("it is for Scoria {other}, and this is {}", env!("CARGO_PKG_VERSION"))))
            }
        }
    }

    fn blob(&self, index: &Index, number: usize) -> io::Result<Vec<u8>> {
        let blob = index.blobs.get(number).ok_or_else(damaged)?;
        let bytes = self.read(self.start.saturating_add(blob.offset), blob.size)?;
        (digest(&bytes) == blob.digest).then_some(bytes).ok_or_else(damaged)
    }
}

fn find_in(path: &Path, job: &Job) -> io::Result<Option<Entry>> {
    let (archive, index) = Archive::open(path)?;
    let (device, module) = (&job.request["device"], digest(ffi::bytes_of(job.module)));
    let with_target = index.replies.iter().filter_map(|reply| Some((reply, index.targets.get(reply.target)?)));
    let mut candidates: Vec<_> = with_target
        .filter(|(reply, target)| {
            reply.module == module && target.iter().all(|(name, needs)| provides(name, &device[name], needs))
        })
        .collect();
    // The very device comes first, and then the nearest in size.
    let units = |count: Option<&Value>| count.and_then(Value::as_u64).unwrap_or(0);
    candidates.sort_by_key(|(_, target)| {
        (
            target.get("deviceId") != device.get("deviceId"),
            units(target.get("computeUnits")).abs_diff(units(device.get("computeUnits"))),
        )
    });
    for (reply, _) in candidates {
        let is_unchanged =
            |(id, known): (&u32, &String)| job.constants.get(id).is_some_and(|bytes| digest(bytes) == *known);
        if serves(&serde_json::from_slice(&archive.blob(&index, reply.request)?)?, &job.request)
            && reply.constants_read.iter().all(is_unchanged)
        {
            return reply.parts.iter().map(|&part| archive.blob(&index, part)).collect::<io::Result<_>>().map(Some);
        }
    }
    Ok(None)
}

/// The reply's key and parts. `check` has the last word on whether the device can use them.
pub fn find(job: &Job, check: impl Fn(&Entry) -> Result<(), String>) -> Option<(Key, Entry)> {
    job.settings.shipped_files().iter().find_map(|path| {
        let checked = |parts: Entry| check(&parts).map(|()| parts).map_err(io::Error::other);
        match find_in(path, job).and_then(|found| found.map(checked).transpose()) {
            Ok(Some(parts)) => {
                return Some((parts.iter().fold(KeyBuilder::new("shipped"), KeyBuilder::with).finish(), parts));
            }
            Ok(None) => {
                Topic::Graph.info(format_args!("{} has no plan for this {} and device", path.display(), job.kind()))
            }
            Err(error) => Topic::Graph.warning(format_args!("ignoring the plans in {}: {error}", path.display())),
        }
        None
    })
}
