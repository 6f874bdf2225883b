//! The one stored format: a list of byte strings, sealed with a checksum.
//!
//! ```text
//! part…  part length (u64)…  part count (u64)  archive length (u64)  checksum (u128)  magic (8 bytes)
//! ```
//!
//! Numbers are little-endian. It is read from its end, so it can follow a driver's pipeline-cache data.

use xxhash_rust::xxh3::xxh3_128;

/// The last byte is the version.
pub const MAGIC: [u8; 8] = *b"SCORIAC1";
const SEAL_BYTES: usize = size_of::<u128>() + MAGIC.len();

pub fn encoded_length<P: AsRef<[u8]>>(parts: &[P]) -> usize {
    parts.iter().map(|part| part.as_ref().len() + 8).sum::<usize>() + 16 + SEAL_BYTES
}

pub fn encode<P: AsRef<[u8]>>(parts: &[P]) -> Vec<u8> {
    let length = encoded_length(parts);
    let mut bytes = Vec::with_capacity(length);
    parts.iter().for_each(|part| bytes.extend_from_slice(part.as_ref()));
    for number in parts.iter().map(|part| part.as_ref().len()).chain([parts.len(), length]) {
        bytes.extend((number as u64).to_le_bytes());
    }
    bytes.extend(xxh3_128(&bytes).to_le_bytes());
    bytes.extend(MAGIC);
    bytes
}

fn pop_number(bytes: &mut &[u8]) -> Option<usize> {
    let (rest, number) = bytes.split_last_chunk()?;
    *bytes = rest;
    u64::from_le_bytes(*number).try_into().ok()
}

/// Splits `bytes` into what precedes the archive at their end, and its parts. `None` if there is no sound archive.
pub fn decode_tail(bytes: &[u8]) -> Option<(&[u8], Vec<&[u8]>)> {
    let (mut body, checksum) = bytes.strip_suffix(&MAGIC)?.split_last_chunk()?;
    let sealed = body;
    let start = bytes.len().checked_sub(pop_number(&mut body)?)?;
    if xxh3_128(sealed.get(start..)?) != u128::from_le_bytes(*checksum) {
        return None;
    }
    body = body.get(start..)?;
    let count = pop_number(&mut body)?;
    let (mut data, lengths) = body.split_at(body.len().checked_sub(count.checked_mul(8)?)?);
    let take = |length: &[u8; 8]| data.split_off(..u64::from_le_bytes(*length).try_into().ok()?);
    let parts = lengths.as_chunks().0.iter().map(take).collect::<Option<_>>()?;
    data.is_empty().then_some((&bytes[..start], parts))
}

pub fn decode(bytes: &[u8]) -> Option<Vec<&[u8]>> {
    decode_tail(bytes).filter(|(before, _)| before.is_empty()).map(|(_, parts)| parts)
}

/// Reads parts that hold several entries: each is its key, its number of parts (u32), and those parts.
pub fn entries<'a>(mut parts: &'a [&'a [u8]]) -> impl Iterator<Item = ([u8; 16], &'a [&'a [u8]])> {
    std::iter::from_fn(move || {
        let [key, count] = parts.split_off(..2)? else { return None };
        let count = u32::from_le_bytes((*count).try_into().ok()?);
        Some(((*key).try_into().ok()?, parts.split_off(..count as usize)?))
    })
}
