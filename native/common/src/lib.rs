//! What the layer and the workload library share.
//!
//! Every `unsafe fn` here has the same contract, Vulkan's own: its pointers and handles are as the specification's
//! valid-usage rules require of the application.
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

pub mod build;
pub mod chain;
pub mod commands;
pub mod ffi;
pub mod script;
pub mod vk;

pub use rquickjs;
