//! Vulkan's C conventions, in Rust's terms.

pub mod chain;
pub mod entry;
pub mod object;
mod sizes;

pub use scoria_common::ffi::*;
pub use scoria_common::vk;
