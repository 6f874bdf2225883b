//! A plan that is ready to record: its kernels are built, and its weights are on the device or staged.

use crate::cache::Stores;
use crate::command::CommandDevice;
use crate::compiler::plan::{Plan, Regions};
use crate::compiler::{self, Compiled, Constants};
use crate::error::{Error, Fallible};
use crate::ffi::vk;
use crate::kernels::{self, Interface, Kernel, Launch, Layout, Sources};
use crate::weights::{Contents, WeightDevice, Weights};
use std::sync::Arc;
use std::time::Instant;

pub struct Program {
    pub launches: Vec<Launch>,
    pub layout: Arc<Layout>,
    pub region_bytes: Regions,
    weights: Weights,
    /// Gives the program a handle of its own, since other programs may share every real kernel.
    placeholder: Arc<Kernel>,
    /// What building it took, for the creation log.
    pub summary: String,
}

/// The bytes of the plan's uploads.
pub fn contents_of<'a>(plan: &Plan, compiled: &'a Compiled, constants: &'a Constants) -> Fallible<Contents<'a>> {
    let bytes = plan.uploads.iter().map(|upload| {
        let constant = upload.constant.and_then(|id| constants.get(&id)).map(|bytes| &**bytes);
        let source = constant.or_else(|| Some(compiled.blobs().get(upload.blob?)?));
        let bytes = source.and_then(|bytes| bytes.get(..upload.size as usize));
        bytes.ok_or_else(|| Error::failed("the plan is unusable: an upload is longer than its source"))
    });
    Contents::hash(bytes.collect::<Fallible<_>>()?)
}

impl Program {
    /// Builds the kernels while the weights are staged.
    pub unsafe fn build(
        device: &WeightDevice,
        (plan, compiled): (&Plan, &Compiled),
        contents: &Contents,
        interface: &Interface,
        stores: &Stores,
    ) -> Fallible<Self> {
        let start = Instant::now();
        let milliseconds = || start.elapsed().as_secs_f64() * 1e3;
        let (sources, layout) = (Sources::of(plan, compiled), device.kernel_layout(interface)?);
        let placeholder = Kernel::placeholder(&device.kernel_layout(&Interface::default())?);
        let used: Vec<_> = plan.steps.iter().map(|step| device.kernel(&layout, &sources, step.kernel)).collect();
        let stage = || {
            let weights = device.weights_for(plan, &sources, contents)?;
            let staged = milliseconds();
            let packing: Vec<_> = weights.setups.iter().flat_map(|setup| setup.kernels()).collect();
            Ok((kernels::build_all(&packing, stores)?, weights, staged))
        };
        let (built, staged) = std::thread::scope(|scope| {
            let staged = compiler::spawn(scope, stage);
            (kernels::build_all(used.iter().chain([&placeholder]), stores), staged.and_then(|join| join()))
        });
        let (built, (built_for_packing, weights, staged)) = (built?, staged?);

        let launch = |(step, kernel)| Launch::new(step, kernel, |_, offset| weights.address_of(plan, offset));
        let launches = plan.steps.iter().zip(used).map(launch).collect();
        let summary = format!(
            "{} steps of {} kernels ({} new), {} bytes of weights ({} new), {} bytes of session memory; \
             kernels built in {:.1} ms and weights staged in {staged:.1} ms",
            plan.steps.len(),
            plan.kernels.len(),
            built - 1 + built_for_packing,
            weights.bytes,
            weights.new_bytes,
            plan.region_bytes.transient + plan.region_bytes.persistent,
            milliseconds(),
        );
        Ok(Self { launches, layout, region_bytes: plan.region_bytes, weights, placeholder, summary })
    }

    pub fn handle(&self) -> vk::Pipeline {
        self.placeholder.handle()
    }

    /// Orders its weights before all that `queue` is given from now on.
    pub unsafe fn prepare(&self, device: &CommandDevice, queue: vk::Queue, family: u32) -> Fallible {
        self.weights.setups.iter().try_for_each(|setup| setup.precede(device, queue, family))
    }
}
