//! The GPU time of each step, in the JSON of Arm's layer. Each recorded dispatch has its own timestamps, which are
//! collected when they are asked for or about to be overwritten.

use crate::compiler::plan::{Plan, Step};
use crate::device::Device;
use crate::driver::owned::{Creates, Owned};
use crate::error::Fallible;
use crate::ffi::vk;
use crate::{files, log::Topic, table::lock};
use serde_json::{Value, json};
use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Older samples are dropped, but stay in the totals.
const MAX_SAMPLES: usize = 1 << 14;

/// How long resubmitting a running command buffer waits for its earlier timestamps.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Timing {
    pub pool: Owned<vk::QueryPool>,
    count: u32,
    valid_bits: u64,
}

impl Timing {
    unsafe fn read(&self) -> Result<Vec<u64>, vk::Result> {
        let Owned { handle, driver } = &self.pool;
        let mut ticks = vec![0u64; self.count as usize];
        let (size, out) = (size_of_val(&*ticks), ticks.as_mut_ptr().cast());
        match (driver.next.get_query_pool_results)(
            driver.handle,
            *handle,
            0,
            self.count,
            size,
            out,
            8,
            vk::QueryResultFlags::_64,
        ) {
            vk::Result::SUCCESS => Ok(ticks.iter().map(|tick| tick & self.valid_bits).collect()),
            code => Err(code),
        }
    }
}

struct Run {
    submission: u64,
    dispatch: u64,
    timing: Arc<Timing>,
}

struct Sample {
    submission: u64,
    dispatch: u64,
    step: usize,
    before: u64,
    after: u64,
    ticks: u64,
}

#[derive(Clone, Copy)]
struct Total {
    count: u64,
    sum: u64,
    min: u64,
    max: u64,
}

impl Total {
    const NONE: Self = Self { count: 0, sum: 0, min: u64::MAX, max: 0 };

    fn add(&mut self, other: Self) {
        (self.count, self.sum) = (self.count + other.count, self.sum.saturating_add(other.sum));
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }
}

#[derive(Default)]
struct Measurements {
    dispatches: u64,
    running: Vec<Run>,
    samples: VecDeque<Sample>,
    totals: Vec<Total>,
}

impl Measurements {
    unsafe fn collect(&mut self) {
        for run in std::mem::take(&mut self.running) {
            match run.timing.read() {
                Ok(ticks) => self.add(&run, &ticks),
                Err(vk::Result::NOT_READY) => self.running.push(run),
                Err(_) => {}
            }
        }
    }

    fn add(&mut self, &Run { submission, dispatch, ref timing }: &Run, stamps: &[u64]) {
        for (step, pair) in stamps.windows(2).enumerate() {
            let ticks = pair[1].wrapping_sub(pair[0]) & timing.valid_bits;
            self.totals[step].add(Total { count: 1, sum: ticks, min: ticks, max: ticks });
            self.samples.push_back(Sample { submission, dispatch, step, before: pair[0], after: pair[1], ticks });
        }
        let steps = self.totals.len().max(1);
        let excess = self.samples.len().saturating_sub(MAX_SAMPLES.next_multiple_of(steps));
        self.samples.drain(..excess);
    }
}

pub struct Profile {
    plan: Plan,
    period_ns: f64,
    /// Where to save the profile when the pipeline is destroyed.
    folder: Option<PathBuf>,
    measurements: Mutex<Measurements>,
}

/// A step's kind, and the names of its operators joined by `+`.
fn identity(step: &Step) -> (String, String) {
    let info: Value = serde_json::from_str(step.info.get()).unwrap_or_default();
    let operators = info["operators"].as_array().into_iter().flatten().filter_map(Value::as_str);
    (info["kind"].as_str().unwrap_or_default().into(), operators.collect::<Vec<_>>().join("+"))
}

impl Profile {
    pub fn new(device: &Device, plan: Plan, folder: Option<PathBuf>) -> Self {
        let measurements = Measurements { totals: vec![Total::NONE; plan.steps.len()], ..Default::default() };
        let period_ns = device.capabilities.properties.limits.timestamp_period.into();
        Self { plan, period_ns, folder, measurements: Mutex::new(measurements) }
    }

    /// Prepares the timestamps of a dispatch that is about to be recorded.
    pub unsafe fn begin(
        &self,
        device: &Device,
        commands: vk::CommandBuffer,
        family: u32,
    ) -> Fallible<Option<Arc<Timing>>> {
        let bits = device.capabilities.families[family as usize].timestamp_valid_bits;
        if bits == 0 {
            Topic::Graph.warning(format_args!("queue family {family} has no timestamps, so it cannot be profiled"));
            return Ok(None);
        }
        let count = self.plan.steps.len() as u32 + 1;
        let info =
            vk::QueryPoolCreateInfo { query_type: vk::QueryType::TIMESTAMP, query_count: count, ..Default::default() };
        let pool = info.create(&device.driver)?;
        (device.next.cmd_reset_query_pool)(commands, pool.handle, 0, count);
        Ok(Some(Arc::new(Timing { pool, count, valid_bits: u64::MAX >> (64 - bits.min(64)) })))
    }

    /// Saves the last run's timestamps and clears them, so that their return shows the next run has finished.
    pub unsafe fn rearm(&self, timing: &Arc<Timing>) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let mut measurements = lock(&self.measurements);
            measurements.collect();
            if !measurements.running.iter().any(|run| Arc::ptr_eq(&run.timing, timing)) {
                let Owned { handle, driver } = &timing.pool;
                return (driver.next.reset_query_pool)(driver.handle, *handle, 0, timing.count);
            }
            drop(measurements);
            if Instant::now() > deadline {
                return;
            }
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    /// Notes a submitted dispatch. If one submission runs it twice, the timestamps hold only one of the runs.
    pub fn expect(&self, timing: &Arc<Timing>, submission: u64) {
        let mut measurements = lock(&self.measurements);
        let dispatch = measurements.dispatches;
        measurements.dispatches += 1;
        measurements.running.retain(|run| !Arc::ptr_eq(&run.timing, timing));
        measurements.running.push(Run { submission, dispatch, timing: timing.clone() });
    }

    fn milliseconds(&self, ticks: u64) -> f64 {
        ticks as f64 * self.period_ns * 1e-6
    }

    fn summarize(&self, (kind, name): &(String, String), total: &Total) -> Value {
        json!({
            "pipeline_kind": kind,
            "operator_name": name,
            "dispatch_count": total.count,
            "total_time_ms": self.milliseconds(total.sum),
            "average_time_ms": self.milliseconds(total.sum) / total.count.max(1) as f64,
            "min_time_ms": self.milliseconds(total.min.min(total.max)),
            "max_time_ms": self.milliseconds(total.max),
        })
    }

    pub unsafe fn to_json(&self) -> String {
        let mut measurements = lock(&self.measurements);
        measurements.collect();
        let identities: Vec<_> = self.plan.steps.iter().map(identity).collect();
        let sample = |sample: &Sample| {
            json!({
                "submission": sample.submission,
                "graph_dispatch": sample.dispatch,
                "pipeline_index": sample.step,
                "pipeline_kind": identities[sample.step].0,
                "operator_name": identities[sample.step].1,
                "cycle_count_before": sample.before,
                "cycle_count_after": sample.after,
                "cycle_count_delta": sample.ticks,
                "time_ms": self.milliseconds(sample.ticks),
                "info": self.plan.steps[sample.step].info,
            })
        };
        let (mut by_operator, mut steps) = (BTreeMap::new(), Vec::new());
        for (index, (step, total)) in self.plan.steps.iter().zip(&measurements.totals).enumerate() {
            by_operator.entry(&identities[index]).or_insert(Total::NONE).add(*total);
            let mut summary = self.summarize(&identities[index], total);
            summary["index"] = index.into();
            summary["kernel"] = self.plan.kernels[step.kernel].name.as_str().into();
            summary["info"] = json!(step.info);
            steps.push(summary);
        }
        by_operator.retain(|_, total| total.count > 0);
        let report = json!({
            "timestamp_period_ns": self.period_ns,
            "samples": measurements.samples.iter().map(sample).collect::<Vec<_>>(),
            "by_operator": by_operator.iter().map(|(identity, total)| self.summarize(identity, total)).collect::<Vec<_>>(),
            "steps": steps,
        });
        // Indented as Arm's is, which programs search as text.
        format!("{report:#}")
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        if let Some(folder) = &self.folder {
            files::report(
                folder,
                &format!("profile-{}.json", files::unique_name()),
                unsafe { self.to_json() }.as_bytes(),
            );
        }
    }
}
