//! The kernel that copies tensors whose elements form many runs.

use crate::compiler::{self, Job};
use crate::kernels::{self, Interface, Kernel, KernelDevice, Sources};
use crate::log::Topic;
use crate::{cache::Stores, table::lock};
use serde_json::json;
use std::sync::{Arc, Mutex, OnceLock};

#[derive(Default)]
pub struct CopyKernel {
    pub built: OnceLock<Arc<Kernel>>,
    building: Mutex<()>,
}

impl CopyKernel {
    /// Builds the kernel ahead of need, since nothing compiles while recording. Copies work without it, but slowly.
    pub unsafe fn prepare(&self, device: &KernelDevice) {
        let _only_builder = lock(&self.building);
        if self.built.get().is_none() {
            let stores = Stores::new(&device.settings, None);
            let job = Job::new(device, &device.settings, json!({ "kind": "copy" }));
            let built = compiler::compile(&job, &stores).and_then(|compiled| {
                let (plan, layout) = (compiled.plan(device)?, device.kernel_layout(&Interface::default())?);
                let kernel = device.kernel(&layout, &Sources::of(&plan, &compiled), 0);
                kernels::build_all([&kernel], &stores).map(|_| kernel)
            });
            match built {
                Ok(built) => drop(self.built.set(built)),
                Err(error) => Topic::Tensor.warning(format_args!("strided copies will be slow: {}", error.message)),
            }
        }
    }
}
