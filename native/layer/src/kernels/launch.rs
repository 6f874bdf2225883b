//! Records dispatches of kernels.

use super::Kernel;
use crate::compiler::plan::{Argument, Environment, PUSH_CONSTANT_BYTES, Region, Step, encode_arguments};
use crate::driver::{Driver, barrier};
use crate::ffi::vk;
use std::sync::Arc;

/// A step with its kernel. Its offsets in staging and among the weights have become whole addresses.
pub struct Launch {
    pub kernel: Arc<Kernel>,
    groups: [u32; 3],
    arguments: Vec<Argument>,
    pub barrier: bool,
}

impl Launch {
    pub fn new(step: &Step, kernel: Arc<Kernel>, address_of: impl Fn(Region, u64) -> u64) -> Self {
        let resolve = |argument: &Argument| match *argument {
            Argument::Address { region: region @ (Region::Staging | Region::Weights), offset } => {
                Argument::Address { region, offset: address_of(region, offset) }
            }
            other => other,
        };
        Self {
            kernel,
            groups: step.groups,
            arguments: step.arguments.iter().map(resolve).collect(),
            barrier: step.barrier,
        }
    }
}

impl Kernel {
    pub unsafe fn bind(&self, commands: vk::CommandBuffer) {
        (self.layout.object.driver.next.cmd_bind_pipeline)(commands, vk::PipelineBindPoint::COMPUTE, self.handle());
    }

    pub unsafe fn push(&self, commands: vk::CommandBuffer, bytes: &[u8]) {
        let (layout, stage) = (&self.layout.object, vk::ShaderStageFlags::COMPUTE);
        if !bytes.is_empty() {
            let (size, values) = (bytes.len() as u32, bytes.as_ptr().cast());
            (layout.driver.next.cmd_push_constants)(commands, layout.handle, stage, 0, size, values);
        }
    }
}

/// With `timestamps`, each launch runs alone, between queries `n` and `n + 1`.
pub unsafe fn record(
    driver: &Driver,
    commands: vk::CommandBuffer,
    launches: &[Launch],
    environment: &Environment,
    timestamps: Option<vk::QueryPool>,
) {
    let stamp = |query: usize| {
        if let Some(pool) = timestamps {
            (driver.next.cmd_write_timestamp2)(commands, vk::PipelineStageFlags2::ALL_COMMANDS, pool, query as u32);
        }
    };
    let mut bound = None;
    let mut arguments = Vec::with_capacity(PUSH_CONSTANT_BYTES);
    stamp(0);
    for (index, launch) in launches.iter().enumerate() {
        if launch.barrier || timestamps.is_some() {
            barrier::order(driver, commands, barrier::COMPUTE, barrier::COMPUTE);
        }
        let kernel = Arc::as_ptr(&launch.kernel);
        if bound.replace(kernel) != Some(kernel) {
            launch.kernel.bind(commands);
        }
        encode_arguments(&launch.arguments, environment, &mut arguments);
        launch.kernel.push(commands, &arguments);
        let [x, y, z] = launch.groups;
        (driver.next.cmd_dispatch)(commands, x, y, z);
        stamp(index + 1);
    }
}
