/**
 * Sums and sums of squared deviations in one pass. Each part of a sum gives its count, mean and deviations, and a second
 * kernel merges the parts by the formula of Chan, Golub and LeVeque, in which nothing cancels.
 */
import { range } from '../../base/math.js';
import type { Value } from '../../graph/ir.js';
import type { SpirvExpr } from '../../spirv/shader/expr.js';
import { Index } from '../../spirv/shader/indexing.js';
import type { MomentsForm } from '../schedule/form.js';
import type { Stage } from '../schedule/group.js';
import type { Lane } from './arithmetic/lane.js';
import { Bundle } from './core/bundle.js';
import { Kernel } from './core/kernel.js';
import type { KernelSet } from './core/kernel-set.js';
import { type Fold, gridFor, Team } from './core/team.js';

type Float = SpirvExpr<'f32'>;

/** A part's count, mean and sum of squared deviations, and a word that fills the vector. */
export const RECORD_WORDS = 4;

/** The moments of `width` sums over equally many elements: their count, their means, and then their deviations. */
export function momentsFold(k: Kernel, width: number): Fold {
  return {
    identity: range(1 + 2 * width).map(() => k.shader.constant('f32', 0)),
    combine(mine, theirs) {
      const [[own, ...a], [other, ...b]] = [mine, theirs] as Float[][];
      const count = own.add(other);
      const share = other.div(count.max(1));
      const gaps = range(width).map((i) => b[i].sub(a[i]));
      const weight = own.mul(share);
      // The weight comes first, so that the gap to an empty part counts for nothing however large it is.
      const deviations = gaps.map((gap, i) => gap.mul(weight).mulAdd(gap, a[width + i].add(b[width + i])));
      return [count, ...gaps.map((gap, i) => gap.mulAdd(share, a[i])), ...deviations];
    },
  };
}

/** The record of one of the sums in a fold's state. */
export function recordOf(state: readonly Lane[], sum: number): Lane[] {
  return [state[0], state[1 + sum], state[1 + (state.length - 1) / 2 + sum], state[0]];
}

/** A tensor of `[outer, inner, parts, RECORD_WORDS]`. */
export function partialMoments(set: KernelSet, { anchor }: Stage<'moments'>, { parts }: MomentsForm): Value {
  const [outer, , inner] = anchor.inputs[0].type.shape;
  return set.temporary({ element: 'f32', shape: [outer, inner, parts, RECORD_WORDS] });
}

function writeParts(
  set: KernelSet,
  stage: Stage<'moments'>,
  parts: number,
  form: NonNullable<MomentsForm['partial']>,
  records: Value,
): void {
  const k = new Kernel(set, gridFor(form, form), stage);
  const team = new Team(k, form);
  const [x] = stage.anchor.inputs;
  const [outer, length, inner] = x.type.shape;
  const { width, stride } = form;
  const [image, part, bundle] = team.task.unflatten([outer, parts, inner / width]);
  const channels = Index.lane(width).add(bundle, width);
  const zero = k.shader.constant('f32', 0);
  const total = (terms: readonly Float[]): Float => terms.reduce((a, b) => a.add(b));

  const state = team.fold(momentsFold(k, width), (step) => {
    const positions = range(stride).map((i) => step.add(i * form.length).add(part, stride * form.length));
    const real = positions.map((position) => position.within(k.shader.emitter, length));
    const values = positions.map(
      (position) => k.reader.read(x, [image, position.clamp(0, length - 1), channels], width).lanes() as Float[],
    );
    const count = total(real.map((isReal) => isReal.to('f32')));
    const over = (term: (lanes: Float[]) => Float): Float =>
      total(values.map((lanes, i) => real[i].select(term(lanes), zero)));
    // Distances from the first element make the mean of equal elements exact.
    const means = range(width).map((i) =>
      count.gt(0).select(
        over((lanes) => lanes[i].sub(values[0][i]))
          .div(count)
          .add(values[0][i]),
        zero,
      ),
    );
    return [count, ...means, ...means.map((mean, i) => over((lanes) => lanes[i].sub(mean).mul(lanes[i].sub(mean))))];
  });
  k.shader.if(team.leads, () => {
    for (const i of range(width)) {
      k.tensor(records).store(
        [image, channels.atLane(i), part, Index.lane(RECORD_WORDS)],
        Bundle.of(k, 'f32', recordOf(state, i)),
      );
    }
  });
  k.finish();
}

/** `written` holds the parts, where a product's tiles have given them. */
export function writeMoments(set: KernelSet, stage: Stage<'moments'>, form: MomentsForm, written?: Value): void {
  const records = written ?? partialMoments(set, stage, form);
  if (form.partial) writeParts(set, stage, form.parts, form.partial, records);

  const k = new Kernel(set, gridFor(form.merging, form.merging), stage);
  const team = new Team(k, form.merging);
  const [outer, length, inner] = stage.anchor.inputs[0].type.shape;
  const [image, channel] = team.task.unflatten([outer, inner]);
  const at = [image, Index.ZERO, channel];
  const [, mean, deviations] = team.fold(momentsFold(k, 1), (part) =>
    k
      .tensor(records)
      .load([image, channel, part, Index.lane(RECORD_WORDS)], RECORD_WORDS)
      .lanes()
      .slice(0, 3),
  ) as Float[];
  const results = [mean.mul(length), deviations].map(
    (lane, i) => [stage.anchor.outputs[i], Bundle.of(k, 'f32', [lane])] as const,
  );
  k.emit(at, 1, new Map(results), team.leads);
  k.finish();
}
