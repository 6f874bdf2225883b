//! The loader's layer interface. The library plays two roles, in either order in the chain: the Tensor layer does
//! all the work, and the Graph layer only turns its data-graph half on.

mod commands;
mod devices;
mod exports;
mod graph_layer;
mod names;
mod tensor_layer;

/// Hands out an entry point of ours.
macro_rules! entry_point {
    ($pfn:ident, $function:path) => {
        Some(std::mem::transmute::<vk::$pfn, unsafe extern "system" fn()>($function))
    };
}
use entry_point;
