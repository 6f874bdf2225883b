/** Chooses the form of attention: of those that fit the device, the one that is estimated to be fastest. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, gcd, range, roundUp, sum } from '../../../base/math.js';
import { type AttentionForm, attentionShape, type ChunkProduct, MOST_STORED_SCORES } from '../../schedule/attention.js';
import { type Machine, MOST_LOOP_ITERATIONS } from '../../schedule/machine.js';
import type { AttentionNode } from '../../schedule/operation.js';
import type { PassContext } from '../context.js';
import { type AttentionEngine, attentionEngines, fragmentsOf, layOutAttention } from './attention-layout.js';
import { spreadTeams } from './teams.js';

const THREADS = [32, 64, 128, 256, 512];
const MOST_ROWS = 128;
const LONGEST_CHUNK = 512;
/** With a lazy softmax, longer chunks and larger workgroups measure slower for each score. */
const LARGEST_LAZY = { chunk: 32, rows: 64 };
const MOST_PARTS = 256;
const SHORTEST_PART = 64;
const FEWEST_ROWS_TO_FILL = 16;
/** Addresses, counters and the state of a row. */
const OTHER_REGISTERS = 24;
/** Drivers take somewhat more registers than are counted here. */
const REGISTER_MARGIN = 1.25;
/** As measured over whole kernels. Matrices reach about half of what plain loads do. */
const SHARED_BYTES_PER_CYCLE = { matrix: 64, register: 128 };
/** What a thread waits for in each chunk, at its barriers and for its loads, and for each of its own instructions. */
const CHUNK_CYCLES = 600;
const INSTRUCTION_CYCLES = { matrix: 3, register: 1.7 };
/** An instruction that a multiprocessor runs for the first time must be fetched. */
const COLD_INSTRUCTION_CYCLES = 3;

const powersOfTwo = (first: number, last: number): number[] =>
  range(Math.max(0, Math.floor(Math.log2(last / first)) + 1)).map((i) => first * 2 ** i);

function passesOf({ attributes: { program } }: AttentionNode, { chunks }: AttentionForm): number {
  return program.softmax || chunks === 1 ? 1 : program.reductions.length + 1;
}

/** What a thread holds and does for each chunk. */
interface Share {
  readonly registers: number;
  readonly instructions: number;
  readonly sharedBytes: number;
}

function productShare(block: ChunkProduct, { engine, unit, rows }: AttentionForm, lanes: number): Share {
  const [down, across] = fragmentsOf(block, rows, unit);
  const [steps, units] = [block.depth / block.step, down * across];
  const loadedBytes = ((down * unit.m + across * unit.n) * block.step * ELEMENT_BYTES[block.operand]) / lanes;
  // On matrices, zero points take a second sum, and two more multiplications.
  const onMatrices = block.operand === 'i8' ? [2, 12] : [1, 4];
  const [sums, multiplications] = engine === 'matrix' ? onMatrices : [1, unit.n * unit.k];
  return {
    registers: (sums * units * unit.m * unit.n) / lanes + loadedBytes / 8,
    instructions: steps * (units * multiplications + loadedBytes / 8),
    // Neighbouring threads read the same columns.
    sharedBytes: (steps * loadedBytes) / (engine === 'matrix' ? 1 : 2),
  };
}

function shareOf(node: AttentionNode, form: AttentionForm, lanes: number): Share {
  const { threads, rows, chunk, scoring, mixing, cellBytes } = form;
  const { program } = node.attributes;
  const [first, second] = [scoring, mixing].map((block) => productShare(block, form, lanes));
  const stagedBytes = [scoring.depth * ELEMENT_BYTES[scoring.operand], mixing.columns * ELEMENT_BYTES[mixing.operand]];
  const staged = sum(stagedBytes.map((bytes) => roundUp((chunk * bytes) / threads, cellBytes)));
  const scores = roundUp(ceilDiv(rows * chunk, threads), cellBytes / ELEMENT_BYTES[mixing.operand]);
  const perScore = program.softmax ? 8 + 3 * program.masks.length : 3 * program.nodes.length;
  const weighing = scores * (1 + program.masks.length / 2);
  // Each chunk has its barriers and addresses, an exchange among a row's threads, and shrinks the sums.
  const overhead = 40 + (form.isLazy ? 0 : 10 * Math.log2(threads / rows) + second.registers);
  const lazyState = form.isLazy ? (2 * rows * form.unit.n) / threads : 0;
  // Scores and weights are each stored and loaded, and matrices of f32 meet in the banks.
  const bytesPerScore = form.isLazy ? 2 : form.engine === 'matrix' ? 20 : 12;
  return {
    registers: OTHER_REGISTERS + lazyState + second.registers + staged / 4 + Math.max(first.registers, weighing),
    instructions: first.instructions + second.instructions + staged + scores * perScore + overhead,
    sharedBytes: first.sharedBytes + second.sharedBytes + 2 * staged + bytesPerScore * scores,
  };
}

/** Infinite where the form does not fit the device. */
function estimateCycles(node: AttentionNode, form: AttentionForm, lanes: number, machine: Machine): number {
  const { device, target, units } = machine;
  const { batches, queries, depth, width } = attentionShape(node);
  const { threads, rows, chunk, chunks, parts } = form;
  // A row's factor and reference, the exchange among the threads of a row, and the tables take a word for each entry.
  const exchanged = form.subgroups && threads / rows <= device.subgroupSize ? 0 : threads;
  const bytes = form.cells * form.cellBytes + 4 * (2 * rows + exchanged + 256 * node.attributes.program.tables.length);
  if (bytes > device.maxSharedBytes) return Infinity;
  const { registers, instructions, sharedBytes } = shareOf(node, form, lanes);
  // A lazy softmax takes its first and its last chunk in both ways.
  const walked = chunks * passesOf(node, form) + (form.isLazy ? 2 : 0);
  const iterations = walked * (form.engine === 'matrix' ? 1 : 3 + (form.scoring.depth + chunk) / form.unit.k);
  if (registers > Math.min(target.threadRegisters, target.unitRegisters / threads / REGISTER_MARGIN)) return Infinity;
  if (device.kind === 'cpu' && iterations >= MOST_LOOP_ITERATIONS) return Infinity;

  const resident = Math.floor(
    Math.min(
      (target.sharedMemoryRatio * device.maxSharedBytes) / bytes,
      target.unitRegisters / threads / registers / REGISTER_MARGIN,
      target.residentThreads / threads,
    ),
  );
  const inTurn = ceilDiv(batches * ceilDiv(queries, rows) * parts, units);
  const together = Math.max(1, Math.min(resident, inTurn));
  const busy = Math.max(
    (threads * instructions) / (2 * target.operationsPerCycle),
    (threads * sharedBytes) / SHARED_BYTES_PER_CYCLE[form.engine],
    (chunk * (depth + width) * ELEMENT_BYTES[node.inputs[1].type.element]) / target.bytesPerCycle,
  );
  const perChunk = Math.hypot(CHUNK_CYCLES + INSTRUCTION_CYCLES[form.engine] * instructions, together * busy);
  const merging =
    parts > 1
      ? target.dispatchCycles +
        4 * CHUNK_CYCLES +
        (16 * batches * queries * width * parts) / target.bytesPerCycle / units
      : 0;
  return (
    ceilDiv(inTurn, together) * (walked * perChunk + 2 * CHUNK_CYCLES) +
    COLD_INSTRUCTION_CYCLES * instructions +
    merging
  );
}

function bestForm(
  node: AttentionNode,
  engine: AttentionEngine,
  machine: Machine,
  mayMerge: boolean,
): AttentionForm | undefined {
  const { batches, queries, keys } = attentionShape(node);
  const { unit, lanes } = engine;
  const step = Math.max(unit.n, unit.k);
  // Chunks of equal length waste the least on padding.
  const even = [1, 2, 3, 4].map((count) => roundUp(ceilDiv(keys, count), step));
  const chunks = new Set([...even, ...powersOfTwo(step, keys)].filter((chunk) => chunk <= LONGEST_CHUNK));
  // The keys are shared out only where the queries alone leave multiprocessors idle.
  const wanted = (2 * machine.units) / (batches * ceilDiv(queries, FEWEST_ROWS_TO_FILL));
  let [best, least]: [AttentionForm | undefined, number] = [undefined, Infinity];
  for (const rows of powersOfTwo(unit.m, Math.min(MOST_ROWS, Math.max(unit.m, 2 * queries - 1)))) {
    for (const chunk of chunks) {
      const mostParts = mayMerge ? Math.min(MOST_PARTS, wanted, (2 * keys) / Math.max(chunk, SHORTEST_PART)) : 1;
      for (const parts of powersOfTwo(1, Math.max(1, mostParts))) {
        for (const threads of THREADS.filter(
          (count) => count >= Math.max(rows, lanes) && count <= machine.device.maxWorkgroupInvocations,
        )) {
          const form = layOutAttention(node, engine, { threads, rows, chunk, parts }, machine);
          if (form.isLazy && (chunk > LARGEST_LAZY.chunk || rows > LARGEST_LAZY.rows)) continue;
          const cycles = estimateCycles(node, form, lanes, machine);
          if (cycles < least) [best, least] = [form, cycles];
        }
      }
    }
  }
  return best;
}

function withMerging(node: AttentionNode, form: AttentionForm, machine: Machine): AttentionForm {
  if (form.parts === 1) return form;
  const { batches, queries, width: columns } = attentionShape(node);
  const width = gcd(columns, 4);
  const tasks = (batches * queries * columns) / width;
  const work = {
    tasks,
    length: form.parts,
    contiguous: false,
    unrolled: 4,
    width,
    results: 1,
    stride: 1,
    words: 2 + width,
  };
  return { ...form, merging: spreadTeams(work, machine) };
}

/** The form that a tuning table gives, as `"attention b2 q21 k150 d20 w13": "t64 r16 c32 p1"`, if the device can run it. */
function tunedForm(
  node: AttentionNode,
  engine: AttentionEngine,
  { machine, tuned }: PassContext,
  mayMerge: boolean,
): AttentionForm | undefined {
  const { batches, queries, keys, depth, width } = attentionShape(node);
  const choice = tuned.get(`attention b${batches} q${queries} k${keys} d${depth} w${width}`) ?? '';
  const [threads, rows, chunk, parts] =
    /^t(\d+) r(\d+) c([1-9]\d*) p([1-9]\d*)$/.exec(choice)?.slice(1).map(Number) ?? [];
  const isLegal =
    powersOfTwo(engine.lanes, machine.device.maxWorkgroupInvocations).includes(threads) &&
    powersOfTwo(engine.unit.m, Math.min(MOST_ROWS, threads)).includes(rows) &&
    chunk % Math.max(engine.unit.n, engine.unit.k) === 0 &&
    (parts === 1 || mayMerge);
  const form = isLegal ? layOutAttention(node, engine, { threads, rows, chunk, parts }, machine) : undefined;
  return form && estimateCycles(node, form, engine.lanes, machine) < Infinity ? form : undefined;
}

function isBetterApart(node: AttentionNode, form: AttentionForm): boolean {
  const { batches, queries, keys, depth } = attentionShape(node);
  // A few queries have few scores to store, and several passes over their many keys would occupy few workgroups.
  if (queries < FEWEST_ROWS_TO_FILL) return passesOf(node, form) > 1 && keys > LONGEST_CHUNK;
  // Wide heads leave shared memory no room for a tile that would repay their loads.
  const isCramped = form.rows * form.chunk < 2 * depth && Math.min(queries, keys) > depth;
  return isCramped && batches * queries * keys < MOST_STORED_SCORES.gpu;
}

/** The layers of a model are alike, so their search is made once. */
const chosen = new WeakMap<PassContext, Map<string, AttentionForm | undefined>>();

/** Undefined where separate products are the better or the only way. `hasRoom` allows a temporary tensor. */
export function attentionForm(
  node: AttentionNode,
  context: PassContext,
  hasRoom: boolean = true,
): AttentionForm | undefined {
  const { machine } = context;
  const mayMerge = hasRoom && node.attributes.program.softmax?.reductions.length === 0;
  const known = chosen.get(context) ?? chosen.set(context, new Map()).get(context)!;
  const key = JSON.stringify([node.inputs.map(({ type }) => [type.element, type.shape]), node.attributes, mayMerge]);
  if (!known.has(key)) {
    const form = attentionEngines(node, machine).reduce<AttentionForm | undefined>(
      (found, engine) =>
        found ?? tunedForm(node, engine, context, mayMerge) ?? bestForm(node, engine, machine, mayMerge),
      undefined,
    );
    known.set(key, form && !isBetterApart(node, form) ? withMerging(node, form, machine) : undefined);
  }
  return known.get(key);
}
