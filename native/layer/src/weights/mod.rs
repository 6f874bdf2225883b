//! Weights on the device. Each packed tensor exists once, however many pipelines use it: they find it by its recipe,
//! and it is freed with the last of them.

mod contents;
mod pool;
mod recipe;
mod setup;
mod stage;

pub use contents::Contents;
pub use setup::Setup;

use crate::cache::Key;
use crate::command::CommandDevice;
use crate::compiler::plan::{Holder, Plan, Region};
use crate::device::extends;
use crate::driver::buffer::Access;
use crate::error::Fallible;
use crate::kernels::Sources;
use crate::table::{SharedTable, lock};
use pool::{Pool, Span};
use recipe::Recipe;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

extends! {
    WeightDevice(CommandDevice) {
        /// Locked while a pipeline stages its weights, so that another with the same ones waits and then finds them.
        store: Mutex<Store>,
    }
}

#[derive(Default)]
struct Store {
    packed: SharedTable<Key, Packed>,
    pool: Pool,
}

/// The results of one recipe.
struct Packed {
    spans: Vec<Arc<Span>>,
    /// What writes them, unless the host has.
    setup: Option<Arc<Setup>>,
}

/// One plan's share in the device's weights.
#[derive(Default)]
pub struct Weights {
    packed: Vec<Arc<Packed>>,
    /// By block. Blocks that only set-up uses have none.
    addresses: Vec<u64>,
    /// These must precede the plan's steps.
    pub setups: Vec<Arc<Setup>>,
    pub bytes: u64,
    /// The part of `bytes` that the device did not have yet.
    pub new_bytes: u64,
}

impl Weights {
    pub fn address_of(&self, plan: &Plan, offset: u64) -> u64 {
        match plan.locate(Region::Weights, offset) {
            Some((Holder::Block(block), inner)) => self.addresses[block] + inner,
            _ => unreachable!("the plan was checked"),
        }
    }
}

impl WeightDevice {
    /// Finds the plan's weights, and stages those that are missing.
    pub unsafe fn weights_for(&self, plan: &Plan, sources: &Sources, contents: &Contents) -> Fallible<Weights> {
        let recipes = recipe::split(plan, &sources.keys, &contents.hashes);
        if recipes.is_empty() {
            return Ok(Weights::default());
        }
        let mut store = lock(&self.store);
        let mut packed: HashMap<_, _> =
            recipes.iter().filter_map(|recipe| Some((recipe.key, store.packed.get(&recipe.key)?))).collect();
        let mut met: HashSet<_> = packed.keys().copied().collect();
        let missing: Vec<_> = recipes.iter().filter(|recipe| met.insert(recipe.key)).collect();

        let blocks: Vec<_> = missing.iter().flat_map(|recipe| &recipe.results).copied().collect();
        let sizes: Vec<_> = blocks.iter().map(|&block| plan.weight_blocks[block].size).collect();
        let access = if self.capabilities.maps_own_memory() { Access::Unified } else { Access::Device };
        let spans = store.pool.take(&self.driver, access, &sizes)?;
        let results: HashMap<_, _> = blocks.into_iter().zip(spans.into_iter().map(Arc::new)).collect();
        let stager = stage::Stager { device: self, plan, sources, contents, results: results.clone() };
        let work = stager.stage(missing.clone())?;
        let setup = (!work.batches.is_empty()).then(|| Setup::new(&self.driver, work)).transpose()?.map(Arc::new);
        for &Recipe { key, results: ref blocks, .. } in missing {
            let spans = blocks.iter().map(|block| results[block].clone()).collect();
            packed.insert(key, store.packed.insert(key, Packed { spans, setup: setup.clone() }));
        }
        drop(store);

        let mut addresses = vec![0; plan.weight_blocks.len()];
        for recipe in &recipes {
            recipe
                .results
                .iter()
                .zip(&packed[&recipe.key].spans)
                .for_each(|(&block, span)| addresses[block] = span.address());
        }
        let mut weights = Weights { addresses, packed: packed.into_values().collect(), ..Default::default() };
        weights.setups = weights.packed.iter().filter_map(|packed| packed.setup.clone()).collect();
        weights.setups.sort_unstable_by_key(Arc::as_ptr);
        weights.setups.dedup_by_key(|setup| Arc::as_ptr(setup));
        weights.bytes = weights.packed.iter().flat_map(|packed| &packed.spans).map(|span| span.size).sum();
        weights.new_bytes = results.values().map(|span| span.size).sum();
        Ok(weights)
    }

    pub fn forget_unused_weights(&self) {
        // Destroying a pipeline must not wait for another's staging. The next one will tidy up.
        if let Ok(mut store) = self.store.try_lock() {
            store.packed.forget_unused();
            store.pool.forget_unused();
        }
    }
}
