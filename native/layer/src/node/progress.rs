//! How far the driver has come with this process's kernels, for a progress bar. Vulkan has no way to ask.

use crate::kernels::{KERNELS_FINISHED, KERNELS_QUEUED};
use std::sync::atomic::Ordering;

#[unsafe(no_mangle)]
extern "C" fn scoriaKernelsQueued() -> usize {
    KERNELS_QUEUED.load(Ordering::Relaxed)
}

#[unsafe(no_mangle)]
extern "C" fn scoriaKernelsFinished() -> usize {
    KERNELS_FINISHED.load(Ordering::Relaxed)
}
