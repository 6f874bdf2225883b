//! The C API beneath `mlsdk::workloadlib`. `include/mlworkloadlib/c_api.h` documents each call.
//!
//! The embedded planner (`src/compiler/workload`) decides resources, aliasing, shapes, order and barriers when a
//! workload is loaded. This crate makes the Vulkan objects and replays the commands:
//! `Workload` → `Pipelines` → `Session` → `Bindings` → `Execution`. Each keeps alive what it was made from.
//!
//! Every `unsafe fn` here has the same contract: its pointers and handles are as that header and Vulkan require.
#![allow(unsafe_op_in_unsafe_fn)]

mod allocation;
mod api;
mod bindings;
mod commands;
mod descriptors;
mod device;
mod error;
mod execution;
mod features;
mod graph;
mod instance;
mod layer_folder;
mod objects;
mod pipelines;
mod plan;
mod planner;
mod session;
mod shader_source;
mod source;
mod tensor;
mod workload;
