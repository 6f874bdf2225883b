//! Fuzzes the two formats that the layer reads from files: plans and cache archives. `SCORIA_FUZZ_RUNS` sets the
//! count, and `SCORIA_FUZZ_SEED` the seed. The library is a `cdylib`, so its modules are included by path.
#![allow(dead_code, unused_imports, unused_macros)]

#[path = "../src/cache/archive.rs"]
mod archive;
#[path = "../src/error.rs"]
mod error;
mod ffi {
    pub use scoria_common::vk;
}
#[path = "../src/compiler/plan.rs"]
mod plan;

use plan::{Environment, Holder, Limits, Plan, Regions, encode_arguments};
use serde_json::{Value, json};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

fn variable(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().expect("a whole number"))
}

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = xxh3_64(&self.0.to_le_bytes());
        (self.0 % limit as u64) as usize
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

/// Runs `attempt`, which says whether its input was accepted. Both outcomes must occur.
fn fuzz(name: &str, attempt: impl Fn(&mut Random) -> bool) {
    let (mut random, runs) = (Random(variable("SCORIA_FUZZ_SEED", 1)), variable("SCORIA_FUZZ_RUNS", 5000));
    let accepted = (0..runs).filter(|_| attempt(&mut random)).count() as u64;
    println!("{name}: {accepted} accepted, {} refused", runs - accepted);
    assert!(0 < accepted && accepted < runs);
}

const EDGES: [u64; 12] = [0, 1, 2, 3, 8, 255, 256, 257, 65536, 1 << 32, u64::MAX / 8 + 1, u64::MAX];

fn damage(bytes: &mut Vec<u8>, random: &mut Random) {
    let at = random.below(bytes.len().max(1));
    match random.below(4) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(..at)),
        2 => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << random.below(8)),
        _ => bytes.iter_mut().skip(at).zip(random.pick(&EDGES).to_le_bytes()).for_each(|(byte, new)| *byte = new),
    }
}

const LIMITS: Limits = Limits { buffer_bytes: 1 << 30, groups: [65535; 3], subgroup_sizes: 8..=32 };

fn sound_plan() -> Value {
    let step =
        |arguments| json!({ "kernel": 0, "groups": [2, 1, 1], "arguments": arguments, "barrier": true, "info": {} });
    json!({
        "version": 2,
        "kernels": [{ "name": "a", "blob": 0, "subgroupSize": 32 }],
        "regionBytes": { "staging": 256, "weights": 256, "transient": 256, "persistent": 256 },
        "uploads": [
            { "constant": 7, "region": "staging", "offset": 0, "size": 128 },
            { "blob": 1, "region": "weights", "offset": 128, "size": 3 },
        ],
        "weightBlocks": [{ "offset": 0, "size": 64 }, { "offset": 128, "size": 128 }],
        "setup": [step(json!([{ "region": "staging", "offset": 0 }, { "region": "weights", "offset": 16 }]))],
        "steps": [step(json!([{ "word": -1 }, { "region": "transient", "offset": 32 }, { "scalar": "hint" }]))],
    })
}

fn parse(json: &[u8]) -> error::Fallible<Plan> {
    Plan::parse(json, &[ffi::vk::SPIRV_MAGIC.to_ne_bytes().to_vec(), vec![1, 2, 3]], &LIMITS)
}

fn mutate(value: &mut Value, random: &mut Random) {
    match value {
        Value::Object(fields) if !fields.is_empty() && random.below(20) > 0 => {
            let index = random.below(fields.len());
            mutate(fields.values_mut().nth(index).unwrap(), random);
        }
        Value::Array(items) if !items.is_empty() && random.below(8) > 0 => {
            let index = random.below(items.len());
            mutate(&mut items[index], random);
        }
        Value::Array(items) => *items = items.iter().cycle().take(random.below(64)).cloned().collect(),
        Value::Number(_) if random.below(8) > 0 => *value = random.pick(&EDGES).into(),
        Value::String(_) => {
            *value = random.pick(&["staging", "weights", "transient", "persistent", "flags", ""]).into()
        }
        _ => *value = random.pick(&[json!(null), json!(-1), json!(0.5), json!([]), json!({}), json!("")]),
    }
}

#[test]
fn arguments_are_laid_out_as_kernels_read_them() {
    let plan = parse(sound_plan().to_string().as_bytes()).unwrap();
    let addresses = Regions { transient: 1 << 32, ..Regions::default() };
    let mut bytes = Vec::new();
    encode_arguments(
        &plan.steps[0].arguments,
        &Environment { addresses, hint: 9, ..Environment::default() },
        &mut bytes,
    );
    assert_eq!(bytes, [u32::MAX, 0, 32, 1, 9].map(u32::to_ne_bytes).concat());
}

#[test]
fn each_broken_rule_is_named() {
    for (pointer, value, message) in [
        ("/version", json!(1), "version"),
        ("/kernels", json!([]), "no kernel"),
        ("/kernels/0/blob", json!(1), "not SPIR-V"),
        ("/kernels/0/subgroupSize", json!(64), "subgroup size"),
        ("/weightBlocks/1/size", json!(1u64 << 31), "device's limit"),
        ("/uploads/0/offset", json!(u64::MAX), "overruns staging"),
        ("/weightBlocks/0/size", json!(129), "overruns the weights"),
        ("/uploads/1/size", json!(129), "upload lies in no block"),
        ("/setup/0/arguments/1/offset", json!(64), "address lies in no block"),
        ("/uploads/0/constant", json!(null), "one source"),
        ("/setup/0/arguments/0/region", json!("transient"), "does not exist when it runs"),
        ("/steps/0/arguments/1/region", json!("staging"), "does not exist when it runs"),
        ("/steps/0/arguments/1/offset", json!(257), "outside its region"),
        ("/steps/0/arguments", json!(vec![json!({ "word": 0 }); 33]), "too many arguments"),
        ("/steps/0/groups/1", json!(65536), "too many workgroups"),
        ("/steps/0/kernel", json!(1), "names no kernel"),
    ] {
        let mut plan = sound_plan();
        *plan.pointer_mut(pointer).unwrap() = value;
        let error = parse(plan.to_string().as_bytes()).err().unwrap_or_else(|| panic!("{pointer} was accepted"));
        assert!(error.message.contains(message), "{pointer}: {}", error.message);
    }
}

#[test]
fn an_accepted_plan_is_safe_to_replay() {
    fuzz("plans", |random| {
        let mut value = sound_plan();
        (0..=random.below(2)).for_each(|_| mutate(&mut value, random));
        let mut json = value.to_string().into_bytes();
        if random.below(8) == 0 {
            damage(&mut json, random);
        }
        let Ok(plan) = parse(&json) else { return false };
        for upload in &plan.uploads {
            let room = match plan.locate(upload.region, upload.offset).unwrap() {
                (Holder::Block(block), inner) => plan.weight_blocks[block].size - inner,
                (Holder::Upload(_), _) => plan.region_bytes.staging - upload.offset,
            };
            assert!(upload.size <= room);
        }
        for step in plan.setup.iter().chain(&plan.steps) {
            let mut bytes = Vec::new();
            encode_arguments(&step.arguments, &Environment::default(), &mut bytes);
            assert!(step.kernel < plan.kernels.len() && bytes.len() <= plan::PUSH_CONSTANT_BYTES);
        }
        true
    });
}

const PARTS: [&[u8]; 6] = [&[1; 16], &[2, 0, 0, 0], b"plan", b"", &[2; 16], &[0; 4]];

#[test]
fn a_damaged_archive_is_refused() {
    let sound = archive::encode(&PARTS);
    fuzz("archives", |random| {
        let mut bytes = [b"the driver's data", &sound[..]].concat();
        damage(&mut bytes, random);
        let decoded = archive::decode_tail(&bytes).map(|(_, parts)| parts);
        assert_eq!(decoded, bytes.ends_with(&sound).then(|| PARTS.to_vec()));
        decoded.is_some()
    });
}

#[test]
fn a_resealed_archive_stays_within_its_bytes() {
    let sound = archive::encode(&PARTS);
    let (body, seal) = sound.split_at(sound.len() - 24);
    assert_eq!(
        archive::entries(&PARTS).map(|(key, parts)| (key[0], parts.len())).collect::<Vec<_>>(),
        [(1, 2), (2, 0)]
    );
    fuzz("resealed archives", |random| {
        let mut bytes = body.to_vec();
        damage(&mut bytes, random);
        bytes.extend(xxh3_128(&bytes).to_le_bytes());
        bytes.extend(&seal[16..]);
        let Some(parts) = archive::decode(&bytes) else { return false };
        assert_eq!(archive::encode(&parts), bytes);
        assert!(archive::entries(&parts).count() <= parts.len() / 2);
        true
    });
}
