/**
 * Optical flow as a plan. Two dispatches build both frames' luma pyramids (three at grid 1). Then each level, from the
 * coarsest to the one that matches the output grid, takes two: `search` and `filter`. The kernels follow the algorithm
 * that Arm has published in its emulation layer, so that applications get the vectors that they were tuned for.
 */
import { bytesOf } from '../../../base/byte-source.js';
import { range, roundUp, sum } from '../../../base/math.js';
import { type CompiledPlan, type PlannedKernel, PLAN_VERSION, REGION_ALIGNMENT, type Step } from '../../plan/plan.js';
import type { FlowRequest } from '../../plan/request.js';
import { CACHE, type CacheLayout, layOutCache } from './cache.js';
import { COARSEST_LEVEL, configure, type FlowConfiguration, type FrameSize } from './configuration.js';
import { FILTER_BLOCK, filterKernel } from './filter.js';
import { LEVEL_SIGNATURE } from './matching.js';
import { type FlowAddress, passArguments } from './parameters.js';
import { PYRAMID_PASSES, PYRAMID_SIGNATURE, pyramidKernel } from './pyramid.js';
import { SEARCH_BLOCK, SEARCH_SIGNATURE, searchKernel } from './search.js';
import { blockCount } from './tile.js';

const WORD = 4;
const FRAMES = 2;

/** For profiles: 49 candidates of 25 differences and sums, and 25 taps of a weight and two multiply-adds. */
const OPERATIONS_PER_PIXEL = { search: 49 * 25 * 2, filter: 25 * 9 };

function area({ width, height }: FrameSize): number {
  return width * height;
}

/** A step, with the means to write its kernel in place of the kernel's number. */
interface Dispatch extends Omit<Step, 'kernel'> {
  readonly kernel: string;
  readonly write: () => Uint32Array;
}

interface Scratch {
  readonly buffers: Readonly<Record<'matches' | 'flow' | 'costs', FlowAddress>>;
  readonly bytes: number;
}

function keepsCosts({ images }: FlowConfiguration): boolean {
  return images.hint !== undefined || images.cost !== undefined;
}

/** All levels share the buffers. The finest level's filtered vectors go straight to the application. */
function layOutScratch(configuration: FlowConfiguration): Scratch {
  const { levels, finest } = configuration;
  let bytes = 0;
  const reserve = (words: number): FlowAddress => {
    const offset = bytes;
    bytes += roundUp(words * WORD, REGION_ALIGNMENT);
    return { region: 'transient', offset };
  };
  const matches = reserve(area(levels[finest]));
  const costs = reserve(keepsCosts(configuration) ? area(levels[finest]) : 0);
  const flow = reserve(area(levels[finest + 1]));
  return { buffers: { matches, costs, flow }, bytes };
}

function pyramidDispatches(configuration: FlowConfiguration, layout: CacheLayout): Dispatch[] {
  const { levels, finest, format } = configuration;
  return PYRAMID_PASSES.filter(({ last }) => last >= finest).map((pass) => {
    const { first, last } = pass;
    const read = first > 1 ? area(levels[first - 1]) : area(levels[0]) * (format.channels === 1 ? 1 : WORD);
    const written = sum(levels.slice(Math.max(first, finest), last + 1).map(area));
    return {
      kernel: `flow_pyramid_${first}_${last}`,
      write: () => pyramidKernel(configuration, layout, pass),
      groups: blockCount(levels[last], pass.block, FRAMES),
      arguments: passArguments(PYRAMID_SIGNATURE, { cache: CACHE, flags: 'flags', session: 'session' }),
      // Levels 0 and 1 both come straight from the frames.
      barrier: !(first === 1 && finest === 0),
      info: { kind: 'optical_flow', operators: [`Pyramid_L${last}`], bytes: FRAMES * (read + written) },
    };
  });
}

function levelDispatches(
  configuration: FlowConfiguration,
  layout: CacheLayout,
  scratch: Scratch,
  level: number,
): Dispatch[] {
  const { device, levels, finest, output } = configuration;
  const size = levels[level];
  const coarser = level === COARSEST_LEVEL ? { width: 0, height: 0 } : levels[level + 1];
  const isFinest = level === finest;
  const common = {
    cache: CACHE,
    ...scratch.buffers,
    slotWords: layout.slotWords,
    levelOffset: layout.levelOffsets[level],
    ...size,
  };
  const info = (name: string, operationsPerPixel: number, bytesPerPixel: number): Step['info'] => ({
    kind: 'optical_flow',
    operators: [`${name}_L${level}`],
    operations: operationsPerPixel * area(size),
    bytes: bytesPerPixel * area(size),
  });
  return [
    {
      kernel: 'flow_search',
      write: () => searchKernel(device, keepsCosts(configuration)),
      groups: blockCount(size, SEARCH_BLOCK),
      arguments: passArguments(SEARCH_SIGNATURE, {
        ...common,
        coarserWidth: coarser.width,
        coarserHeight: coarser.height,
        meanFlow: 'hint',
      }),
      barrier: true,
      info: info('Search', OPERATIONS_PER_PIXEL.search, FRAMES + 1 + WORD),
    },
    {
      kernel: isFinest ? 'flow_output' : 'flow_filter',
      write: () => filterKernel(configuration, isFinest),
      groups: blockCount(isFinest ? output : size, FILTER_BLOCK),
      arguments: passArguments(LEVEL_SIGNATURE, common),
      barrier: true,
      info: info('Filter', OPERATIONS_PER_PIXEL.filter, 1 + 2 * WORD),
    },
  ];
}

export function planOpticalFlow(request: FlowRequest): CompiledPlan {
  const configuration = configure(request);
  const layout = layOutCache(configuration);
  const scratch = layOutScratch(configuration);
  const coarseToFine = range(COARSEST_LEVEL + 1)
    .slice(configuration.finest)
    .reverse();
  const dispatches = [
    ...pyramidDispatches(configuration, layout),
    ...coarseToFine.flatMap((level) => levelDispatches(configuration, layout, scratch, level)),
  ];

  const kernels: PlannedKernel[] = [];
  const blobs: Uint8Array[] = [];
  const steps = dispatches.map(({ kernel: name, write, ...step }) => {
    if (!kernels.some((known) => known.name === name)) kernels.push({ name, blob: blobs.push(bytesOf(write())) - 1 });
    return { ...step, kernel: kernels.findIndex((known) => known.name === name) };
  });
  const regionBytes = { staging: 0, weights: 0, transient: scratch.bytes, persistent: layout.words * WORD };
  return { plan: { version: PLAN_VERSION, kernels, regionBytes, uploads: [], setup: [], steps }, blobs };
}
