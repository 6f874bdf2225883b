//! Turns recipes into the work of a set-up, and puts their uploads where that work will find them.
//!
//! Kernels never pack from the host's memory, as gathering single elements is slow across a bus. Batch by batch, the
//! uploads are copied to a small scratch area and packed from there. So where the host can map the weights, an upload
//! can wait in the very block that it will be packed into, and loading needs little more memory than its result.

use super::contents::{self, Contents};
use super::pool::{Chunk, Pool, Span, runs_within};
use super::recipe::Recipe;
use super::setup::{Batch, Transfer, Work};
use crate::compiler::plan::{Holder, Plan, Step};
use crate::driver::buffer::Access;
use crate::error::Fallible;
use crate::ffi;
use crate::kernels::{Interface, KernelDevice, Launch, Sources};
use std::collections::HashMap;
use std::sync::Arc;

/// The scratch memory of one batch, unless a single recipe needs more.
const BATCH_BYTES: u64 = 8 << 20;

/// An offset in a chunk.
#[derive(Clone)]
pub struct Place(pub Arc<Chunk>, pub u64);

impl Place {
    fn within(span: &Span, inner: u64) -> Self {
        Self(span.chunk.clone(), span.offset + inner)
    }
}

pub struct Stager<'a> {
    pub device: &'a KernelDevice,
    pub plan: &'a Plan,
    pub sources: &'a Sources<'a>,
    pub contents: &'a Contents<'a>,
    /// The spans of the recipes' results, by block.
    pub results: HashMap<usize, Arc<Span>>,
}

/// Where the host puts each upload, by the recipe's first result and the upload. Several recipes may read one upload.
type Waiting = HashMap<(usize, usize), Place>;

impl Stager<'_> {
    fn size_of(&self, upload: usize) -> u64 {
        self.plan.uploads[upload].size
    }

    fn target_of(&self, upload: usize) -> (usize, u64) {
        let upload = &self.plan.uploads[upload];
        match self.plan.locate(upload.region, upload.offset) {
            Some((Holder::Block(block), inner)) => (block, inner),
            _ => unreachable!("a direct upload lies in a block"),
        }
    }

    /// The sizes of a recipe's staged uploads, and then of its temporaries.
    fn scratch_sizes<'a>(&'a self, recipe: &'a Recipe) -> impl Iterator<Item = u64> + 'a {
        let temporaries = recipe.temporaries.iter().map(|&block| self.plan.weight_blocks[block].size);
        recipe.staged.iter().map(|&upload| self.size_of(upload)).chain(temporaries)
    }

    /// Finds room for as many of a recipe's uploads as it can in the recipe's own results.
    fn wait_in_results(&self, recipe: &Recipe, waiting: &mut Waiting) {
        let mut used: HashMap<usize, u64> = HashMap::new();
        for &upload in &recipe.direct {
            let (block, inner) = self.target_of(upload);
            if let Some(span) = self.results.get(&block) {
                waiting.insert((recipe.results[0], upload), Place::within(span, inner));
                used.insert(block, span.size);
            }
        }
        for &upload in &recipe.staged {
            let taken = |block: &usize| used.get(block).copied().unwrap_or(0);
            let has_room = |block: &&usize| taken(block) + self.size_of(upload) <= self.results[*block].size;
            if let Some(block) = recipe.results.iter().find(has_room) {
                waiting.insert((recipe.results[0], upload), Place::within(&self.results[block], taken(block)));
                *used.entry(*block).or_default() += self.size_of(upload).next_multiple_of(16);
            }
        }
    }

    unsafe fn upload(&self, recipes: &[&Recipe]) -> Fallible<Waiting> {
        let mut waiting = Waiting::new();
        if self.device.capabilities.maps_own_memory() {
            recipes.iter().for_each(|recipe| self.wait_in_results(recipe, &mut waiting));
        }
        let all = recipes
            .iter()
            .flat_map(|recipe| recipe.direct.iter().chain(&recipe.staged).map(|&upload| (recipe.results[0], upload)));
        let others: Vec<_> = all.filter(|key| !waiting.contains_key(key)).collect();
        let sizes: Vec<_> = others.iter().map(|&(_, upload)| self.size_of(upload)).collect();
        let spans = Pool::default().take(&self.device.driver, Access::Host, &sizes)?;
        waiting.extend(others.into_iter().zip(spans.iter().map(|span| Place::within(span, 0))));

        let pair = |(&(_, upload), Place(chunk, offset)): (&(usize, usize), &Place)| {
            let bytes = self.contents.bytes[upload];
            (bytes, ffi::slice_mut(chunk.buffer.mapped.add(*offset as usize), bytes.len()))
        };
        contents::fill(waiting.iter().map(pair).collect())?;
        Ok(waiting)
    }

    /// `waves` counts the barriers up to each set-up step.
    unsafe fn batch(
        &self,
        recipes: &[&Recipe],
        scratch: &[Span],
        waiting: &Waiting,
        waves: &[usize],
    ) -> Fallible<Batch> {
        let mut scratch = scratch.iter();
        let (mut transfers, mut launches) = (Vec::new(), Vec::new());
        let layout = self.device.kernel_layout(&Interface::default())?;
        for recipe in recipes {
            let staged: HashMap<_, _> = recipe.staged.iter().copied().zip(&mut scratch).collect();
            let temporaries: HashMap<_, _> = recipe.temporaries.iter().copied().zip(&mut scratch).collect();
            let span_of = |holder| match holder {
                Holder::Upload(upload) => staged[&upload],
                Holder::Block(block) => self.results.get(&block).map_or_else(|| temporaries[&block], |span| &**span),
            };
            let locate = |region, offset| self.plan.locate(region, offset).expect("the plan was checked");
            for &index in recipe.direct.iter().chain(&recipe.staged) {
                let upload = &self.plan.uploads[index];
                let (holder, inner) = locate(upload.region, upload.offset);
                let (from, to) = (waiting[&(recipe.results[0], index)].clone(), Place::within(span_of(holder), inner));
                if !Arc::ptr_eq(&from.0, &to.0) || from.1 != to.1 {
                    transfers.push(Transfer { from, to, size: upload.size });
                }
            }
            for &index in &recipe.steps {
                let step = &self.plan.setup[index];
                let address_of = |region, offset| {
                    let (holder, inner) = locate(region, offset);
                    span_of(holder).address() + inner
                };
                launches.push((
                    index,
                    Launch::new(step, self.device.kernel(&layout, self.sources, step.kernel), address_of),
                ));
            }
        }
        launches.sort_unstable_by_key(|(index, _)| *index);
        let mut last_wave = None;
        let order = |(index, mut launch): (usize, Launch)| {
            launch.barrier = last_wave.replace(waves[index]).is_some_and(|wave| wave != waves[index]);
            launch
        };
        Ok(Batch { transfers, launches: launches.into_iter().map(order).collect() })
    }

    /// What the device has to do to finish the recipes. It has no batches if the host could do it all.
    pub unsafe fn stage(self, mut recipes: Vec<&Recipe>) -> Fallible<Work> {
        let waiting = self.upload(&recipes)?;
        let count_barriers = |count: &mut usize, step: &Step| {
            *count += usize::from(step.barrier);
            Some(*count)
        };
        let waves: Vec<_> = self.plan.setup.iter().scan(0, count_barriers).collect();

        // The largest come first, so that all the others fit in the scratch memory that those needed.
        recipes.sort_by_cached_key(|recipe| std::cmp::Reverse(self.scratch_sizes(recipe).sum::<u64>()));
        let (mut pool, mut chunks, mut batches) = (Pool::default(), Vec::new(), Vec::new());
        for recipes in runs_within(&recipes, BATCH_BYTES, |recipe| self.scratch_sizes(recipe).sum()) {
            let sizes: Vec<_> = recipes.iter().flat_map(|recipe| self.scratch_sizes(recipe)).collect();
            let scratch = pool.take(&self.device.driver, Access::Device, &sizes)?;
            batches.push(self.batch(recipes, &scratch, &waiting, &waves)?);
            chunks.extend(scratch.iter().map(|span| span.chunk.clone()));
        }
        batches.retain(|batch| !batch.transfers.is_empty() || !batch.launches.is_empty());
        Ok(Work { batches, _scratch: chunks, _results: self.results.into_values().collect() })
    }
}
