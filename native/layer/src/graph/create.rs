//! `vkCreateDataGraphPipelinesARM`: find or compile the plan, then build its kernels while its weights are staged.

use super::GraphDevice;
use super::capture::Capture;
use super::setup::{Piece, Setup};
use super::{Pipeline, profile::Profile, request::Request};
use crate::cache::{Entry, Key, KeyBuilder, Stores, application::ApplicationCache, hex};
use crate::compiler::{self, Compiled, Job, plan::Plan};
use crate::descriptor::layout::PipelineLayout;
use crate::driver::buffer::{Access, Buffer};
use crate::error::{Error, Fallible};
use crate::ffi::{self, chain, vk, vk::Handle};
use crate::kernels::{Interface, Kernels};
use crate::{log::Topic, settings::Settings, table::lock};
use std::sync::Arc;
use std::time::Instant;
use vk::PipelineCreateFlags2 as Flags;

/// All that a pipeline is built from, whether that came from a module or from a cache.
struct Recipe<'a> {
    compiled: Compiled,
    sets: Vec<u32>,
    /// The bytes of each of the plan's uploads.
    uploads: Vec<&'a [u8]>,
    plan: Plan,
}

impl<'a> Recipe<'a> {
    fn identifier(&self) -> Key {
        self.uploads.iter().fold(KeyBuilder::new("identifier").with(self.compiled.key), KeyBuilder::with).finish()
    }

    /// What an application's cache holds under the identifier. Weights are in it, as no constants come with that.
    fn to_entry(&self) -> Entry {
        let head = [&self.compiled.key[..], ffi::bytes_of(&self.sets)];
        head.iter().chain(&self.uploads).map(|part| part.to_vec()).collect()
    }

    fn from_entry(device: &GraphDevice, entry: &'a Entry, stores: &Stores) -> Option<Self> {
        let [key, sets, uploads @ ..] = &**entry else { return None };
        let compiled = Compiled::find(key.as_slice().try_into().ok()?, stores)?;
        let plan = compiled.plan(device).ok()?;
        let fits = plan.uploads.iter().map(|upload| upload.size).eq(uploads.iter().map(|bytes| bytes.len() as u64));
        fits.then(|| Self {
            compiled,
            sets: ffi::words_of(sets),
            uploads: uploads.iter().map(Vec::as_slice).collect(),
            plan,
        })
    }
}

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
            let identifier = ffi::slice(given.identifier, given.identifier_size).try_into().ok();
            let entry = identifier.and_then(|identifier| application.get(identifier)).ok_or_else(compile_required)?;
            let recipe = Recipe::from_entry(self.device, &entry, &application).ok_or_else(compile_required)?;
            return Ok((self.build(recipe, true)?, true));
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
        let blobs = compiled.clone();
        let uploads = plan.uploads.iter().map(|upload| {
            let constant = upload.constant.and_then(|id| constants.get(&id)).map(|bytes| &**bytes);
            let bytes = constant
                .or_else(|| Some(blobs.blobs().get(upload.blob?)?))
                .and_then(|bytes| bytes.get(..upload.size as usize));
            bytes.ok_or_else(|| Error::failed("the plan is unusable: an upload is longer than its source"))
        });
        let uploads = uploads.collect::<Fallible<_>>()?;
        let resources = ffi::slice(self.info.resource_infos, self.info.resource_info_count);
        let mut sets: Vec<_> = resources.iter().map(|resource| resource.descriptor_set).collect();
        sets.sort_unstable();
        sets.dedup();

        let mut pipeline = self.build(Recipe { compiled, sets, uploads, plan }, is_hit)?;
        pipeline.capture = Capture::start(self.device, &job, &self.interface(), &self.stores);
        Ok((pipeline, is_hit))
    }

    fn interface(&self) -> Interface {
        let mut flags = vk::PipelineCreateFlags::empty();
        flags.set(
            vk::PipelineCreateFlags::DESCRIPTOR_BUFFER_EXT,
            self.info.flags.contains(Flags::DESCRIPTOR_BUFFER_EXT),
        );
        let sets = self.layout.sets.iter().map(|set| set.as_ref().map(|set| (set.object.handle, set.fingerprint)));
        Interface { sets: sets.map(Option::unwrap_or_default).collect(), layout_flags: self.layout.flags, flags }
    }

    unsafe fn build(&self, recipe: Recipe, is_hit: bool) -> Fallible<Pipeline> {
        let (device, plan) = (self.device, &recipe.plan);
        let planned = self.start.elapsed();
        let stage = || -> Fallible<_> {
            let size = plan.region_bytes.weights;
            let weights = (size > 0).then(|| Buffer::new(&device.driver, size, Access::Device)).transpose()?;
            let pieces =
                plan.uploads.iter().zip(&recipe.uploads).map(|(upload, &bytes)| Piece { offset: upload.offset, bytes });
            let setup = (!plan.setup.is_empty())
                .then(|| Setup::stage(device, plan.region_bytes.staging, pieces))
                .transpose()?;
            Ok((weights, setup.map(Arc::new), self.start.elapsed() - planned))
        };
        let (kernels, staged, identifier) = std::thread::scope(|scope| {
            let staged = compiler::spawn(scope, stage);
            let identifier = compiler::spawn(scope, || Ok(recipe.identifier()));
            let kernels = Kernels::build(device, plan, &recipe.compiled, &self.interface(), &self.stores);
            let kernels = kernels.map(|kernels| (kernels, self.start.elapsed() - planned));
            (kernels, staged.and_then(|join| join()), identifier.and_then(|join| join()))
        });
        let ((kernels, built), (weights, setup, staged), identifier) = (kernels?, staged?, identifier?);
        if let Some(cache) = self.stores.application.as_ref().filter(|cache| cache.get(identifier).is_none()) {
            cache.insert(identifier, recipe.to_entry());
        }

        let Recipe { compiled, sets, plan, .. } = recipe;
        let log = format!(
            "pipeline {}: {} steps of {} kernels, {} bytes of weights, {} bytes of session memory; \
             plan {} in {:.1} ms, then kernels built in {:.1} ms and weights staged in {:.1} ms",
            hex(&identifier),
            plan.steps.len(),
            plan.kernels.len(),
            plan.region_bytes.weights,
            plan.region_bytes.transient + plan.region_bytes.persistent,
            match (is_hit, compiled.was_cached) {
                (true, _) => "found in the pipeline cache",
                (_, true) => "found in the disk cache",
                _ => "compiled",
            },
            planned.as_secs_f64() * 1e3,
            built.as_secs_f64() * 1e3,
            staged.as_secs_f64() * 1e3,
        );
        Topic::Graph.info(&log);
        let plan = Arc::new(plan);
        let profile =
            self.settings.profiles().then(|| Profile::new(device, plan.clone(), self.settings.path("SCORIA_PROFILE")));
        let layout = self.layout.clone();
        let is_in_cache = self.stores.application.is_some();
        Ok(Pipeline {
            setup,
            plan,
            compiled,
            kernels,
            weights,
            layout,
            sets,
            identifier,
            is_in_cache,
            log,
            profile,
            capture: None,
        })
    }
}

unsafe fn create_one(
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
        let handle = pipeline.handle();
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

/// The work is never deferred, which leaves a deferred operation complete.
pub unsafe fn create(
    device: &GraphDevice,
    _: vk::DeferredOperationKHR,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::DataGraphPipelineCreateInfoARM,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::Pipeline,
) -> vk::Result {
    let out = ffi::slice_mut(out, count);
    out.fill(Handle::null());
    let mut result = vk::Result::SUCCESS;
    for (info, out) in ffi::slice(infos, count).iter().zip(out) {
        match create_one(device, cache, info) {
            Ok(handle) => *out = handle,
            Err(Error { code, message }) => {
                match code {
                    vk::Result::PIPELINE_COMPILE_REQUIRED => Topic::Graph.info(&message),
                    _ => Topic::Graph.error(format_args!("vkCreateDataGraphPipelinesARM: {message}")),
                }
                *lock(&device.last_failure) = message;
                // An error outranks a miss.
                if result.as_raw() >= 0 {
                    result = code;
                }
                if info.flags.contains(Flags::EARLY_RETURN_ON_FAILURE) {
                    break;
                }
            }
        }
    }
    result
}
