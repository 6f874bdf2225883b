//! The plan, as `src/compiler/plan/plan.ts` defines it. It may come from a file, so all of it is checked before use.

use crate::error::{Error, Fallible};
use crate::ffi::vk;
use serde::Deserialize;
use serde_json::value::RawValue;

const VERSION: u32 = 2;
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

#[derive(Clone, Copy, Deserialize)]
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

#[derive(Clone, Copy, Deserialize)]
pub struct Block {
    pub offset: u64,
    pub size: u64,
}

/// What holds an address: one of `weight_blocks`, or one of `uploads` in staging.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Block(usize),
    Upload(usize),
}

/// Exactly one of `constant` and `blob` is present.
#[derive(Deserialize)]
pub struct Upload {
    pub constant: Option<u32>,
    pub blob: Option<usize>,
    pub region: Region,
    pub offset: u64,
    pub size: u64,
}

#[derive(Deserialize)]
pub struct Step {
    pub kernel: usize,
    pub groups: [u32; 3],
    pub arguments: Vec<Argument>,
    pub barrier: bool,
    pub info: Box<RawValue>,
}

/// Replaces `bytes` with a step's push constants.
pub fn encode_arguments(arguments: &[Argument], environment: &Environment, bytes: &mut Vec<u8>) {
    bytes.clear();
    for argument in arguments {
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    version: u32,
    pub kernels: Vec<Kernel>,
    pub region_bytes: Regions,
    pub uploads: Vec<Upload>,
    #[serde(default)]
    pub weight_blocks: Vec<Block>,
    pub setup: Vec<Step>,
    pub steps: Vec<Step>,
    pub tuning_fault: Option<String>,
    /// The uploads that go to staging, each with its index.
    #[serde(skip)]
    staged: Vec<(usize, Block)>,
}

/// The device's limits that a plan must keep to.
#[derive(Clone)]
pub struct Limits {
    pub buffer_bytes: u64,
    pub groups: [u32; 3],
    pub subgroup_sizes: std::ops::RangeInclusive<u32>,
}

fn check(holds: bool, rule: &str) -> Fallible {
    if holds { Ok(()) } else { Err(Error::failed(format!("the plan is unusable: {rule}"))) }
}

/// Whether the blocks are in order, hold something, do not overlap, and end within `size`.
fn are_apart<'a>(mut blocks: impl Iterator<Item = &'a Block>, size: u64) -> bool {
    let follow =
        |end, block: &Block| block.offset.checked_add(block.size).filter(|_| end <= block.offset && block.size > 0);
    blocks.try_fold(0, follow).is_some_and(|end| end <= size)
}

impl Plan {
    pub fn parse(json: &[u8], blobs: &[Vec<u8>], limits: &Limits) -> Fallible<Self> {
        let mut plan: Self =
            serde_json::from_slice(json).map_err(|error| Error::failed(format!("the plan is unreadable: {error}")))?;
        check(plan.version == VERSION, "its version is not this layer's")?;
        let sizes = plan.region_bytes;
        let largest =
            plan.weight_blocks.iter().map(|block| block.size).chain(plan.uploads.iter().map(|upload| upload.size));
        let largest = largest.fold(sizes.transient.saturating_add(sizes.persistent), u64::max);
        if largest > limits.buffer_bytes {
            let message =
                format!("the graph needs a buffer of {largest} bytes; the device's limit is {}", limits.buffer_bytes);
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
        plan.check_blocks()?;
        plan.setup.iter().try_for_each(|step| plan.check_step(step, &[Region::Staging, Region::Weights], limits))?;
        let regions = [Region::Weights, Region::Transient, Region::Persistent];
        plan.steps.iter().try_for_each(|step| plan.check_step(step, &regions, limits))?;
        Ok(plan)
    }

    /// What holds an address in staging or among the weights, and how far into that the address lies.
    pub fn locate(&self, region: Region, offset: u64) -> Option<(Holder, u64)> {
        let (holder, block) = match region {
            Region::Weights => {
                let index = self.weight_blocks.partition_point(|block| block.offset <= offset).checked_sub(1)?;
                (Holder::Block(index), self.weight_blocks[index])
            }
            Region::Staging => {
                let position = self.staged.partition_point(|(_, block)| block.offset <= offset).checked_sub(1)?;
                (Holder::Upload(self.staged[position].0), self.staged[position].1)
            }
            _ => return None,
        };
        Some((holder, offset - block.offset)).filter(|(_, inner)| *inner < block.size)
    }

    fn check_blocks(&mut self) -> Fallible {
        let staged = self.uploads.iter().enumerate().filter(|(_, upload)| upload.region == Region::Staging);
        self.staged = staged.map(|(index, &Upload { offset, size, .. })| (index, Block { offset, size })).collect();
        let sizes = self.region_bytes;
        check(are_apart(self.staged.iter().map(|(_, block)| block), sizes.staging), "an upload overruns staging")?;
        check(are_apart(self.weight_blocks.iter(), sizes.weights), "a block overruns the weights")?;
        for upload in &self.uploads {
            check(upload.constant.is_some() != upload.blob.is_some(), "an upload needs one source")?;
            let fits = match self.locate(upload.region, upload.offset) {
                Some((Holder::Block(index), inner)) => {
                    upload.size > 0 && upload.size <= self.weight_blocks[index].size - inner
                }
                found => found.is_some(),
            };
            check(fits, "an upload lies in no block")?;
        }
        Ok(())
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
                let is_in_blocks = matches!(region, Region::Staging | Region::Weights);
                check(!is_in_blocks || self.locate(region, offset).is_some(), "an address lies in no block")?;
            }
        }
        let mut bytes = Vec::new();
        encode_arguments(&step.arguments, &Environment::default(), &mut bytes);
        check(bytes.len() <= PUSH_CONSTANT_BYTES, "a step has too many arguments")
    }
}
