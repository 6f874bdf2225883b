//! `VK_LAYER_ML_Tensor_Emulation` and `VK_LAYER_ML_Graph_Emulation`, in one library.
//!
//! The layer knows Vulkan and the plan format, and nothing about machine learning: the embedded compiler turns each
//! graph into a plan of compute dispatches, which the layer replays. `loader/commands.rs` lists every intercepted
//! command with its handler, and is the place to start reading. Modules use only those beneath them, in the order that
//! `tests/layering.rs` holds.
//!
//! Every `unsafe fn` here has the same contract, Vulkan's own: its pointers and handles are as the specification's
//! valid-usage rules require of the application.
#![allow(unsafe_op_in_unsafe_fn)]
#![allow(non_snake_case, reason = "the library's file name follows Vulkan's convention for layers")]

mod cache;
mod command;
mod compiler;
mod descriptor;
mod device;
mod driver;
mod error;
mod extensions;
mod ffi;
mod files;
mod graph;
mod kernels;
mod loader;
mod log;
mod node;
mod physical;
mod settings;
mod shader;
mod supplied;
mod table;
mod tensor;
mod threads;
mod weights;
