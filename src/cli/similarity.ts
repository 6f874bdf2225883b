/** Measures of how near two arrays are, under the names and f32 thresholds that Arm's SDK uses. */

export type Grade = 'green' | 'yellow' | 'red';

export interface Metric {
  readonly name: string;
  readonly value: number;
  readonly level: Grade;
}

/** Keeps an array of zeros from dividing by zero. */
const TINY = 1e-12;
/** `atol_p999` forgives each element this share of its size. */
const RELATIVE_SLACK = 1e-5;

function dot(a: Float64Array, b: Float64Array): number {
  return a.reduce((total, value, i) => total + value * b[i], 0);
}

function quantile(values: Float64Array, share: number): number {
  const sorted = values.toSorted();
  const place = share * (sorted.length - 1);
  const [below, above] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below + (above - below) * (place % 1);
}

/** `ideal` is the value for equal arrays, and the limits are distances from it. A NaN is red. */
function graded(name: string, value: number, green: number, yellow: number, ideal: number = 0): Metric {
  const distance = Math.abs(value - ideal);
  return { name, value, level: distance <= green ? 'green' : distance <= yellow ? 'yellow' : 'red' };
}

export function measureSimilarity(expected: Float64Array, actual: Float64Array): Metric[] {
  const errors = actual.map((value, i) => Math.abs(value - expected[i]));
  const [own, other, shared] = [dot(expected, expected), dot(actual, actual), dot(expected, actual)];
  const areZero = own + other === 0;
  const [sorted, sortedActual] = [expected.toSorted(), actual.toSorted()];
  const moved = sorted.reduce((total, value, i) => total + Math.abs(value - sortedActual[i]), 0) / sorted.length;
  const excess = errors.map((error, i) => Math.max(error - RELATIVE_SLACK * Math.abs(expected[i]), 0));
  return [
    graded('rel_l2', Math.sqrt(dot(errors, errors)) / (Math.sqrt(own) + TINY), 3e-6, 1.5e-5),
    graded('cosine', areZero ? 1 : Math.min(shared / (Math.sqrt(own * other) || 1), 1), 1e-6, 5e-6, 1),
    graded('scale_error', areZero ? 0 : Math.abs(shared / (own || 1) - 1), 2e-6, 1e-5),
    graded('wasserstein_rel', moved / (sorted[sorted.length - 1] - sorted[0] + TINY), 2e-7, 1e-6),
    graded('atol_p999', quantile(excess, 0.999), 3e-6, 1e-5),
  ];
}

/** From here up, images differ by no more than rounding does. */
const GREEN_PSNR = 50;

/** The peak signal-to-noise ratio in decibels. It is infinite for equal images, and red below `least`. */
export function measurePsnr(differences: Float64Array, peak: number, least: number): Metric {
  const value = 10 * Math.log10((peak ** 2 * differences.length) / dot(differences, differences));
  return { name: 'psnr', value, level: value < least ? 'red' : value < GREEN_PSNR ? 'yellow' : 'green' };
}
