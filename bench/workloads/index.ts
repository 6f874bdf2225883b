/** The benchmark graphs, with seeded weights and inputs. A name is MODEL-TYPE. */
import { ScoriaError } from '../../src/base/errors.js';
import { range } from '../../src/base/math.js';
import type { HostTensor } from '../../src/base/tensor.js';
import { GraphBuilder } from '../../src/graph/builder.js';
import type { Graph } from '../../src/graph/ir.js';
import { ConvNet, type NetElement } from './convnet.js';
import { type ImageModel, mobilenetv2, resnet18, resnet50, upscaler } from './image-models.js';
import { RandomData } from './random-data.js';
import { visionTransformer } from './transformer.js';

export interface WorkloadSize {
  /** A scale that suits CPU drivers. */
  readonly small?: boolean;
  readonly batch?: number;
  /** The height of the input image; for vit, in pixels that make 16×16 tokens; for matmul, of the result. */
  readonly height?: number;
  readonly width?: number;
  /** The encoder layers of vit. */
  readonly layers?: number;
}

export interface Workload {
  readonly graph: Graph;
  readonly inputs: readonly HostTensor[];
  /** The largest `worstError` allowed in an output. */
  readonly tolerance: number;
}

interface Model {
  readonly types: readonly TypeName[];
  /** Height and width, at full and at small scale. */
  readonly full: readonly [number, number];
  readonly small: readonly [number, number];
  readonly build: (element: NetElement, size: Required<WorkloadSize>) => Omit<Workload, 'tolerance'>;
  readonly tolerance?: Partial<Record<TypeName, number>>;
}

/** Legal choices of summation order and precision move fp16 results by up to 6e-3, and fp32 results by 4e-6. */
const TYPES = {
  fp16: { element: 'f16', tolerance: 1.5e-2 },
  fp32: { element: 'f32', tolerance: 5e-5 },
  int8: { element: 'i8', tolerance: 0 },
} as const;
type TypeName = keyof typeof TYPES;

/** The tolerance for a model whose insides are unknown, and may be narrower than its outputs. */
export const LOOSEST_TOLERANCE: number = TYPES.fp16.tolerance;

const TOKEN_SIDE = 16;
const ELEMENTWISE_CHANNELS = 64;

function convolutional(model: ImageModel, channels: number): Model['build'] {
  return (element, { batch, height, width }) => {
    const net = new ConvNet(element);
    return { graph: net.graph.build(...model(net, [batch, height, width, channels])), inputs: net.inputs };
  };
}

const vit: Model['build'] = (_, { batch, height, width, layers }) =>
  visionTransformer(batch, Math.floor(height / TOKEN_SIDE) * Math.floor(width / TOKEN_SIDE) + 1, layers);

const matmul: Model['build'] = (element, { batch, height, width }) => {
  const g = new GraphBuilder();
  const random = new RandomData(1);
  const inputs = [height, width].map((rows) =>
    element === 'i8' ? random.byteTensor([batch, rows, width]) : random.normalTensor(element, [batch, rows, width]),
  );
  const [a, b] = inputs.map(({ shape }) => g.input(element, shape));
  return { graph: g.build(element === 'i8' ? g.matmul(a, b, { aZp: -3 }) : g.cast(g.matmul(a, b), element)), inputs };
};

const elementwise: Model['build'] = (element, { batch, height, width }) => {
  const g = new GraphBuilder();
  const random = new RandomData(1);
  const shape = [batch, height, width, ELEMENTWISE_CHANNELS];
  const inputs = range(2).map(() => random.normalTensor(element, shape));
  const [first, other] = inputs.map(() => g.input(element, shape));
  let x = first;
  for (const squash of ['SIGMOID', 'TANH', 'SIGMOID', 'TANH'] as const) {
    const gains = range(ELEMENTWISE_CHANNELS).map(() => random.uniform(0.5, 1));
    x = g.add(g.mul(x, g.constant(element, [1, 1, 1, ELEMENTWISE_CHANNELS], gains)), g.scalar(0.25, x));
    x = g.maximum(x, g.mul(x, g.scalar(0.5, x)));
    x = g.clamp(g.sub(x, g.mul(g.unary(squash, x), g.unary('ABS', other))), -4, 4);
  }
  return { graph: g.build(x), inputs };
};

const IMAGE = { full: [224, 224], small: [64, 64] } as const;

const MODELS: Readonly<Record<string, Model>> = {
  resnet18: { types: ['fp16', 'fp32', 'int8'], ...IMAGE, build: convolutional(resnet18, 3) },
  resnet50: { types: ['fp16', 'fp32', 'int8'], ...IMAGE, build: convolutional(resnet50, 3) },
  mobilenetv2: { types: ['fp16', 'int8'], ...IMAGE, build: convolutional(mobilenetv2, 3) },
  upscaler: { types: ['fp16', 'int8'], full: [544, 960], small: [64, 96], build: convolutional(upscaler, 12) },
  vit: { types: ['fp16'], ...IMAGE, build: vit },
  matmul: { types: ['fp16', 'int8'], full: [4096, 4096], small: [256, 256], build: matmul, tolerance: { fp16: 2e-3 } },
  elementwise: { types: ['fp16', 'fp32'], full: [1024, 1024], small: [64, 64], build: elementwise },
};

export const WORKLOAD_NAMES: readonly string[] = Object.entries(MODELS).flatMap(([model, { types }]) =>
  types.map((type) => `${model}-${type}`),
);

export function buildWorkload(name: string, size: WorkloadSize = {}): Workload {
  if (!WORKLOAD_NAMES.includes(name)) {
    throw new ScoriaError(`there is no workload "${name}"; choose from ${WORKLOAD_NAMES.join(', ')}`);
  }
  const [modelName, type] = name.split('-') as [string, TypeName];
  const model = MODELS[modelName];
  const { small = false, batch = 1, layers = small ? 2 : 12 } = size;
  const [usualHeight, usualWidth] = small ? model.small : model.full;
  const { height = usualHeight, width = usualWidth } = size;
  const built = model.build(TYPES[type].element, { small, batch, layers, height, width });
  return { ...built, tolerance: model.tolerance?.[type] ?? TYPES[type].tolerance };
}
