//! Splits a plan's set-up into recipes: groups of blocks that no step joins to any other block. A recipe's key covers
//! all that decides its bytes, and nothing of where they lie, so equal recipes are found across plans.

use crate::cache::{Key, KeyBuilder};
use crate::compiler::plan::{Argument, Holder, Plan, Step};
use crate::ffi;

#[derive(Default)]
pub struct Recipe {
    pub key: Key,
    /// The blocks that the plan's steps read, in an order that equal recipes share.
    pub results: Vec<usize>,
    /// The blocks that only set-up uses.
    pub temporaries: Vec<usize>,
    /// The uploads that go straight to its blocks.
    pub direct: Vec<usize>,
    /// The uploads that its steps read from staging.
    pub staged: Vec<usize>,
    pub steps: Vec<usize>,
}

fn blocks_of<'a>(plan: &'a Plan, step: &'a Step) -> impl Iterator<Item = usize> + 'a {
    step.arguments.iter().filter_map(|argument| match *argument {
        Argument::Address { region, offset } => match plan.locate(region, offset)? {
            (Holder::Block(block), _) => Some(block),
            (Holder::Upload(_), _) => None,
        },
        _ => None,
    })
}

/// For each block, one block of its recipe.
fn leaders(plan: &Plan) -> Vec<usize> {
    fn find(parents: &mut [usize], mut block: usize) -> usize {
        while parents[block] != block {
            parents[block] = parents[parents[block]];
            block = parents[block];
        }
        block
    }
    let mut parents: Vec<_> = (0..plan.weight_blocks.len()).collect();
    for step in &plan.setup {
        blocks_of(plan, step).reduce(|first, other| {
            let (leader, follower) = (find(&mut parents, first), find(&mut parents, other));
            parents[follower] = leader;
            first
        });
    }
    (0..parents.len()).map(|block| find(&mut parents, block)).collect()
}

struct Splitter<'a> {
    plan: &'a Plan,
    recipes: Vec<Recipe>,
    /// For each recipe, the numbers that its key is made from.
    descriptions: Vec<Vec<u128>>,
    is_result: Vec<bool>,
    /// Each block's position in its recipe, once that has met it.
    positions: Vec<Option<usize>>,
}

/// Starts each item of a description, so that no two recipes are described alike.
enum Item {
    Block,
    Direct,
    Staged,
    Step,
    Word,
}

impl Splitter<'_> {
    fn note(&mut self, recipe: usize, item: Item, numbers: &[u128]) {
        self.descriptions[recipe].push(item as u128);
        self.descriptions[recipe].extend(numbers);
    }

    fn note_block(&mut self, recipe: usize, block: usize, inner: u64) {
        let (Recipe { results, temporaries, .. }, is_result) = (&mut self.recipes[recipe], self.is_result[block]);
        let list = if is_result { results } else { temporaries };
        let position = *self.positions[block].get_or_insert_with(|| {
            list.push(block);
            list.len()
        });
        let size = self.plan.weight_blocks[block].size;
        self.note(recipe, Item::Block, &[is_result.into(), position as u128, size.into(), inner.into()]);
    }

    fn note_step(&mut self, recipe: usize, index: usize, kernels: &[Key], contents: &[Key]) {
        let step = &self.plan.setup[index];
        let [x, y, z] = step.groups.map(u128::from);
        self.recipes[recipe].steps.push(index);
        self.note(recipe, Item::Step, &[u128::from_le_bytes(kernels[step.kernel]), x, y, z]);
        for argument in &step.arguments {
            match *argument {
                Argument::Address { region, offset } => match self.plan.locate(region, offset).expect("it was checked")
                {
                    (Holder::Block(block), inner) => self.note_block(recipe, block, inner),
                    (Holder::Upload(upload), inner) => {
                        self.recipes[recipe].staged.push(upload);
                        self.note(recipe, Item::Staged, &[u128::from_le_bytes(contents[upload]), inner.into()]);
                    }
                },
                Argument::Word { word } => self.note(recipe, Item::Word, &[(word as u32).into()]),
                // Set-up belongs to no dispatch.
                Argument::Scalar { .. } => self.note(recipe, Item::Word, &[0]),
            }
        }
    }
}

/// `kernels` and `contents` hold the hashes of the plan's kernels and uploads.
pub fn split(plan: &Plan, kernels: &[Key], contents: &[Key]) -> Vec<Recipe> {
    let (leaders, count) = (leaders(plan), plan.weight_blocks.len());
    let mut splitter = Splitter {
        plan,
        recipes: std::iter::repeat_with(Recipe::default).take(count).collect(),
        descriptions: vec![Vec::new(); count],
        is_result: vec![false; count],
        positions: vec![None; count],
    };
    plan.steps.iter().flat_map(|step| blocks_of(plan, step)).for_each(|block| splitter.is_result[block] = true);
    for (index, upload) in plan.uploads.iter().enumerate() {
        if let Some((Holder::Block(block), inner)) = plan.locate(upload.region, upload.offset) {
            splitter.recipes[leaders[block]].direct.push(index);
            splitter.note(leaders[block], Item::Direct, &[u128::from_le_bytes(contents[index])]);
            splitter.note_block(leaders[block], block, inner);
        }
    }
    for (index, step) in plan.setup.iter().enumerate() {
        if let Some(block) = blocks_of(plan, step).next() {
            splitter.note_step(leaders[block], index, kernels, contents);
        }
    }
    // A block that nothing writes still needs a place.
    for (block, &leader) in leaders.iter().enumerate() {
        if splitter.positions[block].is_none() {
            splitter.note_block(leader, block, 0);
        }
    }
    let described = splitter.recipes.into_iter().zip(splitter.descriptions);
    let finish = |(mut recipe, numbers): (Recipe, Vec<u128>)| {
        let bytes = unsafe { ffi::slice::<u8>(numbers.as_ptr().cast(), size_of_val(&*numbers)) };
        recipe.key = KeyBuilder::new("recipe").with(bytes).finish();
        recipe.staged.sort_unstable();
        recipe.staged.dedup();
        recipe
    };
    described.filter(|(recipe, _)| !recipe.results.is_empty()).map(finish).collect()
}
