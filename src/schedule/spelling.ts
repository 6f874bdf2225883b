/** Products and tilings as text. */
import type { ElementType } from '../base/element.js';
import type { Shape } from '../base/shape.js';
import { accumulatorFor, type Engine, type ProductShape, type Tiling } from './tiling.js';

/** Names a product in tuning tables, which users keep: the spelling must not change. */
export function productKey(shape: ProductShape): string {
  const { operand, images, batched, output, kernel, stride, dilation, channels, columns } = shape;
  const list = (extents: Shape): string => extents.join('x');
  const window = `k${list(kernel)} s${list(stride)} d${list(dilation)}`;
  return `${operand} ${batched ? 'b' : 'n'}${images} o${list(output)} ${window} c${channels} f${columns}`;
}

const KEY = /^(f16|f32|i8|i16) ([bn])(\d+) o([\dx]+) k([\dx]+) s([\dx]+) d([\dx]+) c(\d+) f(\d+)$/;

export function parseProductKey(key: string): ProductShape | undefined {
  const fields = KEY.exec(key);
  if (!fields) return undefined;
  const operand = fields[1] as ElementType;
  const [[images], output, kernel, stride, dilation, [channels], [columns]] = fields
    .slice(3)
    .map((list) => list.split('x').map(Number));
  const [accumulator, batched] = [accumulatorFor(operand), fields[2] === 'b'];
  return { operand, accumulator, images, batched, output, kernel, stride, dilation, channels, columns };
}

/** A tiling as tuning tables hold it, for example `matrix w2x2x1 f2x2 s4 staged p0`. */
export function formatTiling(tiling: Tiling): string {
  const { engine, workersM, workersN, workersK, fragmentsM, fragmentsN, steps, patchWidth } = tiling;
  const weights = tiling.stageWeights ? 'staged' : 'direct';
  return `${engine} w${workersM}x${workersN}x${workersK} f${fragmentsM}x${fragmentsN} s${steps} ${weights} p${patchWidth}`;
}

const COUNT = '([1-9]\\d{0,3})';
const TILING = new RegExp(
  `^(matrix|register|cpu) w${COUNT}x${COUNT}x${COUNT} f${COUNT}x${COUNT} s${COUNT} (staged|direct) p(\\d{1,4})$`,
);

export function parseTiling(text: string): Tiling | undefined {
  const fields = TILING.exec(text);
  if (!fields) return undefined;
  const [workersM, workersN, workersK, fragmentsM, fragmentsN, steps] = fields.slice(2, 8).map(Number);
  const [engine, stageWeights, patchWidth] = [fields[1] as Engine, fields[8] === 'staged', Number(fields[9])];
  return { engine, workersM, workersN, workersK, fragmentsM, fragmentsN, steps, stageWeights, patchWidth };
}
