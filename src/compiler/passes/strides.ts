/** Follows reshapes and transpositions to the strides by which their result lies in their source. */
import { elementCount, type Shape } from '../../base/shape.js';
import type { Progression } from '../schedule/form.js';
import type { Operation } from '../schedule/operation.js';

/** Shares runs out among the axes of a shape, outermost first. Undefined where an axis would end inside a run. */
function byAxis(runs: readonly Progression[], shape: Shape): Progression[][] | undefined {
  const left = [...runs];
  const axes: Progression[][] = [];
  for (const whole of shape.toReversed()) {
    const own: Progression[] = [];
    for (let wanted = whole; wanted > 1; wanted /= own[0].extent) {
      const { extent, stride } = left.pop()!;
      if (extent > wanted) left.push({ extent: extent / wanted, stride: stride * wanted });
      if (Math.max(extent, wanted) % Math.min(extent, wanted) !== 0) return undefined;
      own.unshift({ extent: Math.min(extent, wanted), stride });
    }
    axes.unshift(own);
  }
  return axes;
}

function merged(runs: readonly Progression[]): Progression[] {
  return runs.reduce<Progression[]>((all, run) => {
    const outer = all.at(-1);
    const continues = outer?.stride === run.extent * run.stride;
    return continues ? [...all.slice(0, -1), { ...run, extent: outer.extent * run.extent }] : [...all, run];
  }, []);
}

/** For each axis of `shape`, as which the chain's result is read: its runs. Undefined unless the chain only moves and casts. */
export function runsThrough(chain: readonly Operation[], shape: Shape): Progression[][] | undefined {
  let runs: Progression[] = [{ extent: elementCount(shape), stride: 1 }];
  for (const node of chain) {
    if (node.op === 'RESHAPE' || node.op === 'CAST') continue;
    const axes = node.op === 'TRANSPOSE' && byAxis(runs, node.inputs[0].type.shape);
    if (!axes) return undefined;
    runs = merged(node.attributes.perms.flatMap((axis) => axes[axis]));
  }
  return byAxis(runs, shape);
}
