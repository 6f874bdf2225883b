//! The compiler, behind its cache. `src/compiler/plan/request.ts` defines what it is asked.
//!
//! A reply depends on the request, the module, and the few constants that the compiler chose to read. So there are
//! two entries: the first, found by request and module, lists those constants; the second holds the reply.

mod engine;
pub mod plan;
mod shipped;

pub use engine::spawn;

use crate::cache::{Entry, Key, KeyBuilder, Stores};
use crate::device::Device;
use crate::driver::buffer::REGION_ALIGNMENT;
use crate::error::Fallible;
use crate::{ffi, files, settings::Settings};
use engine::Program;
use plan::{Limits, Plan};
use serde_json::{Value, json};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

/// The packed bytes of an application's constants, by id.
pub type Constants<'a> = BTreeMap<u32, Cow<'a, [u8]>>;

pub struct Job<'a> {
    pub request: Value,
    pub module: &'a [u32],
    pub constants: &'a Constants<'a>,
    pub settings: &'a Settings,
    pub limits: Limits,
}

fn limits_of(device: &Device) -> Limits {
    let driver = &device.capabilities;
    Limits {
        buffer_bytes: driver.max_buffer_bytes().saturating_sub(4 * REGION_ALIGNMENT),
        groups: driver.properties.limits.max_compute_work_group_count,
        subgroup_sizes: driver.properties13.min_subgroup_size..=driver.properties13.max_subgroup_size,
    }
}

impl<'a> Job<'a> {
    /// Adds what every request has to the fields of its kind.
    pub fn new(device: &Device, settings: &'a Settings, mut request: Value) -> Self {
        static NONE: Constants = Constants::new();
        request["device"] = device.profile.clone();
        request["settings"] = json!(settings.for_compiler());
        Self { request, module: &[], constants: &NONE, settings, limits: limits_of(device) }
    }

    /// Writes all that is needed to compile this again, as `scoria check` reads it.
    pub fn save(&self, folder: &Path) {
        files::report(folder, "module.spv", ffi::bytes_of(self.module));
        self.constants.iter().for_each(|(id, bytes)| files::report(folder, &format!("constant-{id}.bin"), bytes));
        files::report(folder, "capture.json", json!({ "version": 1, "request": self.request }).to_string().as_bytes());
    }

    fn kind(&self) -> &str {
        self.request["kind"].as_str().unwrap_or_default()
    }

    fn find_shipped(&self) -> Option<Compiled> {
        let check = |parts: &Entry| match (self.kind(), &**parts) {
            ("rewrite", [_, _]) => Ok(()),
            (_, [json, blobs @ ..]) => Plan::parse(json, blobs, &self.limits).map(drop).map_err(|error| error.message),
            _ => Err("a reply is empty".into()),
        };
        shipped::find(self, check).map(|(key, parts)| Compiled { key, origin: Origin::Shipped, parts })
    }

    fn request_key(&self, program: &Program, request: &str) -> Key {
        KeyBuilder::new("request")
            .with(program.hash().to_le_bytes())
            .with(request)
            .with(ffi::bytes_of(self.module))
            .finish()
    }

    fn reply_key(&self, request_key: Key, constants_read: &[u8]) -> Option<Key> {
        let start = KeyBuilder::new("reply").with(request_key).with(constants_read);
        let key =
            ffi::words_of(constants_read).iter().try_fold(start, |key, id| Some(key.with(self.constants.get(id)?)));
        key.map(KeyBuilder::finish)
    }

    fn find(&self, request_key: Key, stores: &Stores) -> Option<Compiled> {
        Compiled::find(self.reply_key(request_key, stores.get(request_key)?.first()?)?, stores)
    }
}

#[derive(Clone, Copy)]
pub enum Origin {
    Compiler,
    ApplicationCache,
    DiskCache,
    Shipped,
}

pub struct Compiled {
    pub key: Key,
    pub origin: Origin,
    /// The JSON, and then the blobs.
    parts: Entry,
}

impl Compiled {
    pub fn find(key: Key, stores: &Stores) -> Option<Self> {
        let is_applications = stores.application.as_ref().is_some_and(|cache| cache.get(key).is_some());
        let origin = if is_applications { Origin::ApplicationCache } else { Origin::DiskCache };
        stores.get(key).filter(|parts| !parts.is_empty()).map(|parts| Self { key, origin, parts })
    }

    pub fn json(&self) -> &[u8] {
        &self.parts[0]
    }

    pub fn blobs(&self) -> &[Vec<u8>] {
        &self.parts[1..]
    }

    pub fn plan(&self, device: &Device) -> Fallible<Plan> {
        Plan::parse(self.json(), self.blobs(), &limits_of(device))
    }
}

/// The job's reply, if the caches have it.
pub fn look_up(job: &Job, stores: &Stores) -> Fallible<Option<Compiled>> {
    let program = Program::load(job.settings.path("SCORIA_COMPILER"))?;
    let compiled = job.find(job.request_key(&program, &job.request.to_string()), stores);
    Ok(compiled.or_else(|| Compiled::find(job.find_shipped()?.key, stores)))
}

pub fn compile(job: &Job, stores: &Stores) -> Fallible<Compiled> {
    let program = Program::load(job.settings.path("SCORIA_COMPILER"))?;
    let request = job.request.to_string();
    let request_key = job.request_key(&program, &request);
    let kind = job.kind();
    let dump = job.settings.path("SCORIA_DUMP").map(|folder| folder.join(format!("{kind}-{}", files::unique_name())));
    match &dump {
        Some(folder) => job.save(folder),
        None => {
            if let Some(shipped) = job.find_shipped() {
                stores.without_disk().put(shipped.key, shipped.parts.clone());
                return Ok(shipped);
            }
            if let Some(cached) = job.find(request_key, stores) {
                return Ok(cached);
            }
        }
    }

    let reply = engine::run(&program, job, &request, dump.as_deref())?;
    let constants_read = ffi::bytes_of(&Vec::from_iter(reply.constants_read)).to_vec();
    let key = job.reply_key(request_key, &constants_read).expect("the constants that were read exist");
    let parts = Entry::from(reply.parts);
    stores.put(key, parts.clone());
    stores.put(request_key, Entry::from([constants_read]));
    Ok(Compiled { key, origin: Origin::Compiler, parts })
}
