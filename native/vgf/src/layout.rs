//! The container's fixed numbers. A file is a header, three FlatBuffers and the constants, all little-endian.

pub const MAGIC: [u8; 4] = *b"VGF1";
/// The first four bytes of the oldest files.
pub const OLD_MAGIC: [u8; 4] = 0xF0E1_D2C3_u32.to_le_bytes();
pub const HEADER_BYTES: usize = 128;
pub const VULKAN_VERSION_AT: usize = 4;
pub const VERSION_AT: usize = 8;
/// Where each section's offset and size are, in the order of [`SECTION_NAMES`].
pub const SECTION_TABLE_AT: usize = 16;
pub const SECTION_NAMES: [&str; 4] = ["module table", "model sequence", "resource table", "constant section"];
pub const ALIGNMENT: usize = 8;

pub const CONSTANTS_MAGIC: [u8; 8] = *b"CONST00\0";
pub const CONSTANTS_HEADER_BYTES: usize = 16;
pub const CONSTANT_RECORD_BYTES: usize = 24;

/// An absent descriptor type, alias group or set index.
pub const NONE: u32 = u32::MAX;
/// The sparsity dimension of a constant that is not sparse.
pub const DENSE: i64 = -1;

#[repr(C)]
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Version {
    pub major: u8,
    pub minor: u8,
    pub patch: u8,
}

impl Version {
    pub const LATEST: Self = Self::new([0, 5, 0]);
    pub const FIRST_ALIGNED: Self = Self::new([0, 4, 3]);

    pub const fn new([major, minor, patch]: [u8; 3]) -> Self {
        Self { major, minor, patch }
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}
