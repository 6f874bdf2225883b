//! Creates one pipeline: find or compile the plan, then build its kernels while its weights are staged.

use super::capture::Capture;
use super::program::{self, Program};
use super::{GraphDevice, Pipeline, identifier, profile::Profile, request::Request, tuning};
use crate::cache::{Stores, application::ApplicationCache, hex};
use crate::compiler::{self, Compiled, Job, Origin, plan::Plan};
use crate::descriptor::layout::PipelineLayout;
use crate::error::{Error, Fallible};
use crate::ffi::{self, chain, vk};
use crate::{kernels::Interface, log::Topic, settings::Settings, weights::Contents};
use std::sync::Arc;
use std::time::Instant;
use vk::PipelineCreateFlags2 as Flags;

/// One pipeline's creation.
struct Creation<'a> {
    device: &'a GraphDevice,
    info: &'a vk::DataGraphPipelineCreateInfoARM,
    layout: Arc<PipelineLayout>,
    settings: Settings,
    stores: Stores,
    start: Instant,
}

fn compile_required() -> Error {
    Error::new(vk::Result::PIPELINE_COMPILE_REQUIRED, "the pipeline is not in the pipeline cache")
}

impl<'a> Creation<'a> {
    unsafe fn new(
        device: &'a GraphDevice,
        info: &'a vk::DataGraphPipelineCreateInfoARM,
        cache: Option<Arc<ApplicationCache>>,
    ) -> Fallible<Self> {
        if info.flags.contains(Flags::PROTECTED_ACCESS_ONLY) {
            return Err(Error::failed("protected pipelines are not supported"));
        }
        let layout =
            device.pipeline_layouts.get(info.layout).ok_or_else(|| Error::invalid("the pipeline layout is unknown"))?;
        let options = chain::find::<vk::DataGraphPipelineCompilerControlCreateInfoARM>(info.next);
        let settings =
            device.settings.with_options(&options.map(|options| ffi::text(options.vendor_options)).unwrap_or_default());
        Ok(Self { device, info, layout, stores: Stores::new(&settings, cache), settings, start: Instant::now() })
    }

    /// Returns the pipeline, and whether the application's cache had it.
    unsafe fn run(&self) -> Fallible<(Pipeline, bool)> {
        let application = self.stores.without_disk();
        if let Some(given) = chain::find::<vk::DataGraphPipelineIdentifierCreateInfoARM>(self.info.next) {
            let identifier = ffi::slice(given.identifier, given.identifier_size);
            return Ok((self.recreate(identifier, &application).ok_or_else(compile_required)??, true));
        }

        let Request { fields, module, constants } = Request::new(self.device, &self.settings, &self.layout, self.info)?;
        let job = Job { module: &module, constants: &constants, ..Job::new(self.device, &self.settings, fields) };
        // Only the application's own cache counts as a hit, so that the answer does not depend on what is on disk.
        let hit = if application.keeps_anything() { compiler::look_up(&job, &application)? } else { None };
        let is_hit = hit.is_some();
        let compiled = match hit {
            Some(compiled) => compiled,
            None if self.info.flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) => {
                return Err(compile_required());
            }
            None => compiler::compile(&job, &self.stores)?,
        };
        let plan = compiled.plan(self.device)?;
        plan.tuning_fault.iter().for_each(|fault| tuning::report(self.device, &self.settings, fault));
        let contents = program::contents_of(&plan, &compiled, &constants)?;
        let resources = ffi::slice(self.info.resource_infos, self.info.resource_info_count);
        let mut sets: Vec<_> = resources.iter().map(|resource| resource.descriptor_set).collect();
        sets.sort_unstable();
        sets.dedup();

        let mut pipeline = self.build(plan, &compiled, &contents, sets)?;
        pipeline.captures = Capture::start(self.device, &job, &self.interface(), &self.stores);
        Ok((pipeline, is_hit))
    }

    fn interface(&self) -> Interface {
        let mut flags = vk::PipelineCreateFlags::empty();
        flags.set(
            vk::PipelineCreateFlags::DESCRIPTOR_BUFFER_EXT,
            self.info.flags.contains(Flags::DESCRIPTOR_BUFFER_EXT),
        );
        self.layout.interface(flags)
    }

    /// `None` unless the application's cache has all that the identifier stands for.
    unsafe fn recreate(&self, identifier: &[u8], application: &Stores) -> Option<Fallible<Pipeline>> {
        let stored = identifier::Stored::find(application.application.as_ref()?, identifier)?;
        let compiled = Compiled::find(stored.plan_key, application)?;
        let (plan, contents) = (compiled.plan(self.device).ok()?, stored.contents());
        let fits =
            plan.uploads.iter().map(|upload| upload.size).eq(contents.bytes.iter().map(|bytes| bytes.len() as u64));
        fits.then(|| self.build(plan, &compiled, &contents, stored.sets.clone()))
    }

    unsafe fn build(&self, plan: Plan, compiled: &Compiled, contents: &Contents, sets: Vec<u32>) -> Fallible<Pipeline> {
        let planned = self.start.elapsed().as_secs_f64() * 1e3;
        let program = Program::build(self.device, (&plan, compiled), contents, &self.interface(), &self.stores)?;
        let identifier = identifier::of(compiled, contents);
        self.stores.application.iter().for_each(|cache| identifier::store(cache, compiled, &sets, contents));
        let origin = match compiled.origin {
            Origin::Compiler => "compiled",
            Origin::ApplicationCache => "found in the pipeline cache",
            Origin::Shipped => "found in a shipped file",
            Origin::DiskCache => "found in the disk cache",
        };
        let log = format!("pipeline {}: plan {origin} in {planned:.1} ms; {}", hex(&identifier), program.summary);
        Topic::Graph.info(&log);
        Ok(Pipeline {
            program,
            plan_json: compiled.json().to_vec(),
            layout: self.layout.clone(),
            sets,
            identifier,
            is_in_cache: self.stores.application.is_some(),
            log,
            profile: self
                .settings
                .profiles()
                .then(|| Profile::new(self.device, plan, self.settings.path("SCORIA_PROFILE"))),
            captures: Vec::new(),
        })
    }
}

pub unsafe fn create_one(
    device: &GraphDevice,
    cache: vk::PipelineCache,
    info: &vk::DataGraphPipelineCreateInfoARM,
) -> Fallible<vk::Pipeline> {
    use vk::PipelineCreationFeedbackFlags as Feedback;
    let feedback = chain::find::<vk::PipelineCreationFeedbackCreateInfo>(info.next);
    let mut overall = vk::PipelineCreationFeedback::default();
    let result = Creation::new(device, info, device.caches.get(cache)).and_then(|creation| {
        let (pipeline, is_hit) = creation.run()?;
        overall.flags =
            if is_hit { Feedback::VALID | Feedback::APPLICATION_PIPELINE_CACHE_HIT } else { Feedback::VALID };
        overall.duration = creation.start.elapsed().as_nanos() as u64;
        let handle = pipeline.program.handle();
        device.pipelines.insert(handle, pipeline);
        Ok(handle)
    });
    if let Some(feedback) = feedback {
        ffi::slice_mut(feedback.pipeline_creation_feedback, 1).fill(overall);
        ffi::slice_mut(feedback.pipeline_stage_creation_feedbacks, feedback.pipeline_stage_creation_feedback_count)
            .fill(Default::default());
    }
    result
}
