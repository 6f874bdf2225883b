/** Products and tilings as text. */
import type { ElementType } from '../../base/element.js';
import type { Shape } from '../../base/shape.js';
import { accumulatorFor, type Follower, type ProductShape } from './product-shape.js';
import type { StagedTiling, Tiling, VectorTiling } from './tiling.js';

/** Names a product in tuning tables, which users keep: the spelling must not change. */
export function productKey(shape: ProductShape): string {
  const { operand, images, batched, output, kernel, stride, dilation, channels, columns, groups, follower } = shape;
  const list = (extents: Shape): string => extents.join('x');
  const window = `k${list(kernel)} s${list(stride)} d${list(dilation)}`;
  const product = `${operand} ${batched ? 'b' : 'n'}${images} o${list(output)} ${window} c${channels} f${columns}${groups > 1 ? ` g${groups}` : ''}`;
  if (!follower) return product;
  const next = `o${list(follower.output)} k${list(follower.kernel)} s${list(follower.stride)} p${list(follower.padBefore)}`;
  return `${product} then ${follower.element} ${next}`;
}

/** The lists of numbers among a key's words. */
function listsIn(text: string): number[][] {
  return text
    .split(' ')
    .slice(1)
    .map((word) => word.slice(1).split('x').map(Number));
}

/** The inverse of `productKey`, for keys that it wrote. */
export function parseProductKey(key: string): ProductShape {
  const [product, next] = key.split(' then ');
  const operand = product.split(' ')[0] as ElementType;
  const [[images], output, kernel, stride, dilation, [channels], [columns], [groups] = [1]] = listsIn(product);
  const [accumulator, batched] = [accumulatorFor(operand), product.includes(' b')];
  const shape = { operand, accumulator, images, batched, groups, output, kernel, stride, dilation, channels, columns };
  return next === undefined ? shape : { ...shape, follower: parseFollower(next) };
}

function parseFollower(text: string): Follower {
  const [output, kernel, stride, padBefore] = listsIn(text);
  return { element: text.split(' ')[0] as ElementType, output, kernel, stride, padBefore };
}

/** Version 1 of the table gives every engine the same eight fields. Those that an engine lacks stand at rest. */
function fieldsOf(tiling: Exclude<Tiling, VectorTiling>): Omit<StagedTiling, 'engine'> {
  const rest = { workersN: 1, workersK: 1, stageWeights: false, patchWidth: 0 };
  if (tiling.engine === 'cpu') {
    const { threads, rowsPerThread, columnSteps, depthSteps } = tiling;
    return { ...rest, workersM: threads, fragmentsM: rowsPerThread, fragmentsN: columnSteps, steps: depthSteps };
  }
  if (tiling.engine !== 'workgroup') return tiling;
  const { subgroups, rowSteps, columnSteps, depthSteps } = tiling;
  return { ...rest, workersM: subgroups, fragmentsM: rowSteps, fragmentsN: columnSteps, steps: depthSteps };
}

/** A tiling as tuning tables hold it, for example `matrix w2x2x1 f2x2 s4 staged p0` or `vector t32 c2`. */
export function formatTiling(tiling: Tiling): string {
  if (tiling.engine === 'vector') return `vector t${tiling.team} c${tiling.columns}`;
  const { workersM, workersN, workersK, fragmentsM, fragmentsN, steps, stageWeights, patchWidth } = fieldsOf(tiling);
  const weights = stageWeights ? 'staged' : 'direct';
  return `${tiling.engine} w${workersM}x${workersN}x${workersK} f${fragmentsM}x${fragmentsN} s${steps} ${weights} p${patchWidth}`;
}

const COUNT = '([1-9]\\d{0,3})';
const TILING = new RegExp(
  `^(matrix|register|cpu|workgroup) w${COUNT}x${COUNT}x${COUNT} f${COUNT}x${COUNT} s${COUNT} (staged|direct) p(\\d{1,4})$`,
);
const VECTOR_TILING = new RegExp(`^vector t${COUNT} c${COUNT}$`);

/** Whether the text has the form of a tiling, be it one that a device can run or not. */
export function spellsTiling(text: string): boolean {
  return TILING.test(text) || VECTOR_TILING.test(text);
}

export function parseTiling(text: string): Tiling | undefined {
  const vector = VECTOR_TILING.exec(text);
  if (vector) return { engine: 'vector', team: Number(vector[1]), columns: Number(vector[2]) };
  const fields = TILING.exec(text);
  if (!fields) return undefined;
  const [workersM, workersN, workersK, fragmentsM, fragmentsN, steps] = fields.slice(2, 8).map(Number);
  const [engine, stageWeights, patchWidth] = [fields[1], fields[8] === 'staged', Number(fields[9])];
  if (engine === 'matrix' || engine === 'register') {
    return { engine, workersM, workersN, workersK, fragmentsM, fragmentsN, steps, stageWeights, patchWidth };
  }
  const sides = { columnSteps: fragmentsN, depthSteps: steps };
  const tiling: Tiling =
    engine === 'cpu'
      ? { engine, threads: workersM, rowsPerThread: fragmentsM, ...sides }
      : { engine: 'workgroup', subgroups: workersM, rowSteps: fragmentsM, ...sides };
  return formatTiling(tiling) === text ? tiling : undefined;
}
