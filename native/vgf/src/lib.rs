//! The VGF C API. The headers in `include/vgf` document each call, and state what callers promise about pointers.
//!
//! Nothing here trusts a file, an index or a handle, and nothing panics: a bad one is reported through [`report`],
//! and the call returns a neutral value.

mod decoder;
mod encoder;
mod layout;
mod report;
mod schema;
