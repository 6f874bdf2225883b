//! The plan, as `src/compiler/plan/plan.ts` defines it. It may come from a file, so all of it is checked before use.

use crate::error::{Error, Fallible};
use crate::ffi::vk;
use serde::Deserialize;
use serde_json::Value;

const VERSION: u32 = 1;
pub const PUSH_CONSTANT_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Region {
    Staging,
    Weights,
    Transient,
    Persistent,
}

/// A size or an address for each region.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Regions {
    pub staging: u64,
    pub weights: u64,
    pub transient: u64,
    pub persistent: u64,
}

impl Regions {
    fn of(&self, region: Region) -> u64 {
        [self.staging, self.weights, self.transient, self.persistent][region as usize]
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scalar {
    Flags,
    Hint,
    Session,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Argument {
    Address {
        region: Region,
        offset: u64,
    },
    /// Signed or not; its low 32 bits count.
    Word {
        word: i64,
    },
    Scalar {
        scalar: Scalar,
    },
}

/// What arguments refer to in one dispatch.
#[derive(Clone, Copy, Default)]
pub struct Environment {
    pub addresses: Regions,
    pub flags: u32,
    pub hint: u32,
    pub session: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kernel {
    pub name: String,
    pub blob: usize,
    pub subgroup_size: Option<u32>,
}

/// Exactly one of `constant` and `blob` is present.
#[derive(Deserialize)]
pub struct Upload {
    pub constant: Option<u32>,
    pub blob: Option<usize>,
    pub offset: u64,
    pub size: u64,
}

#[derive(Deserialize)]
pub struct Step {
    pub kernel: usize,
    pub groups: [u32; 3],
    arguments: Vec<Argument>,
    pub barrier: bool,
    pub info: Value,
}

impl Step {
    /// Replaces `bytes` with this step's push constants.
    pub fn encode_arguments(&self, environment: &Environment, bytes: &mut Vec<u8>) {
        bytes.clear();
        for argument in &self.arguments {
            match *argument {
                Argument::Address { region, offset } => {
                    bytes.resize(bytes.len().next_multiple_of(8), 0);
                    bytes.extend((environment.addresses.of(region) + offset).to_ne_bytes());
                }
                Argument::Word { word } => bytes.extend((word as u32).to_ne_bytes()),
                Argument::Scalar { scalar: Scalar::Flags } => bytes.extend(environment.flags.to_ne_bytes()),
                Argument::Scalar { scalar: Scalar::Hint } => bytes.extend(environment.hint.to_ne_bytes()),
                Argument::Scalar { scalar: Scalar::Session } => bytes.extend(environment.session.to_ne_bytes()),
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    version: u32,
    pub kernels: Vec<Kernel>,
    pub region_bytes: Regions,
    pub uploads: Vec<Upload>,
    pub setup: Vec<Step>,
    pub steps: Vec<Step>,
}

/// The device's limits that a plan must keep to.
pub struct Limits {
    pub region_bytes: u64,
    pub groups: [u32; 3],
    pub subgroup_sizes: std::ops::RangeInclusive<u32>,
}

fn check(holds: bool, rule: &str) -> Fallible {
    if holds { Ok(()) } else { Err(Error::failed(format!("the plan is unusable: {rule}"))) }
}

impl Plan {
    pub fn parse(json: &[u8], blobs: &[Vec<u8>], limits: &Limits) -> Fallible<Self> {
        let plan: Self =
            serde_json::from_slice(json).map_err(|error| Error::failed(format!("the plan is unreadable: {error}")))?;
        check(plan.version == VERSION, "its version is not this layer's")?;
        let sizes = plan.region_bytes;
        let largest = sizes.staging.max(sizes.weights).max(sizes.transient.saturating_add(sizes.persistent));
        if largest > limits.region_bytes {
            let message =
                format!("the graph needs a buffer of {largest} bytes; the device's limit is {}", limits.region_bytes);
            return Err(Error::new(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY, message));
        }
        check(!plan.kernels.is_empty(), "it has no kernel")?;
        for kernel in &plan.kernels {
            let code = blobs.get(kernel.blob).map_or(&[][..], Vec::as_slice);
            check(
                code.len().is_multiple_of(4) && code.starts_with(&vk::SPIRV_MAGIC.to_ne_bytes()),
                "a kernel is not SPIR-V",
            )?;
            let fits = |size: u32| size.is_power_of_two() && limits.subgroup_sizes.contains(&size);
            check(kernel.subgroup_size.is_none_or(fits), "the device lacks a kernel's subgroup size")?;
        }
        for upload in &plan.uploads {
            check(upload.constant.is_some() != upload.blob.is_some(), "an upload needs one source")?;
            check(
                upload.offset.checked_add(upload.size).is_some_and(|end| end <= sizes.staging),
                "an upload overruns staging",
            )?;
        }
        plan.setup.iter().try_for_each(|step| plan.check_step(step, &[Region::Staging, Region::Weights], limits))?;
        let regions = [Region::Weights, Region::Transient, Region::Persistent];
        plan.steps.iter().try_for_each(|step| plan.check_step(step, &regions, limits))?;
        Ok(plan)
    }

    fn check_step(&self, step: &Step, regions: &[Region], limits: &Limits) -> Fallible {
        check(step.kernel < self.kernels.len(), "a step names no kernel")?;
        check(
            step.groups.iter().zip(limits.groups).all(|(&count, limit)| count <= limit),
            "a step has too many workgroups",
        )?;
        for argument in &step.arguments {
            if let Argument::Address { region, offset } = *argument {
                check(regions.contains(&region), "a step uses a region that does not exist when it runs")?;
                check(offset <= self.region_bytes.of(region), "an address lies outside its region")?;
            }
        }
        let mut bytes = Vec::new();
        step.encode_arguments(&Environment::default(), &mut bytes);
        check(bytes.len() <= PUSH_CONSTANT_BYTES, "a step has too many arguments")
    }
}
