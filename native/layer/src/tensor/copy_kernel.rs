//! The kernel that copies tensors whose elements form many runs.

use crate::compiler::{self, Job};
use crate::device::Device;
use crate::kernels::{Interface, Kernels};
use crate::log::Topic;
use crate::{cache::Stores, table::lock};
use serde_json::json;
use std::sync::{Mutex, OnceLock};

#[derive(Default)]
pub struct CopyKernel {
    pub built: OnceLock<Kernels>,
    building: Mutex<()>,
}

impl CopyKernel {
    /// Builds the kernel ahead of need, since nothing compiles while recording. Copies work without it, but slowly.
    pub unsafe fn prepare(&self, device: &Device) {
        let _only_builder = lock(&self.building);
        if self.built.get().is_none() {
            let stores = Stores::new(&device.settings, None);
            let job = Job::new(device, &device.settings, json!({ "kind": "copy" }));
            let built = compiler::compile(&job, &stores).and_then(|compiled| {
                Kernels::build(device, &compiled.plan(device)?, &compiled, &Interface::default(), &stores)
            });
            match built {
                Ok(built) => drop(self.built.set(built)),
                Err(error) => Topic::Tensor.warning(format_args!("strided copies will be slow: {}", error.message)),
            }
        }
    }
}
