/**
 * Calibration without running the network. Each channel is taken to be normally distributed, and its mean and
 * variance are carried through the layers. That keeps activations near their intended size, and spreads the
 * quantized ones over their range.
 */

export interface Moments {
  readonly mean: number;
  readonly variance: number;
}

/** A quantized range covers this many deviations on each side of a channel's mean. */
const COVERED_DEVIATIONS = 3;

/** Points of the standard normal distribution, with their probabilities. */
const NORMAL_POINTS = Array.from({ length: 17 }, (_, i) => {
  const z = (i - 8) / 2;
  return { z, probability: Math.exp((-z * z) / 2) / Math.sqrt(8 * Math.PI) };
});

export function clamped({ mean, variance }: Moments, low: number, high: number): Moments {
  let first = 0;
  let second = 0;
  for (const { z, probability } of NORMAL_POINTS) {
    const value = Math.min(Math.max(mean + z * Math.sqrt(variance), low), high);
    first += probability * value;
    second += probability * value * value;
  }
  return { mean: first, variance: Math.max(second - first * first, 0) };
}

export function summed(a: Moments, b: Moments): Moments {
  return { mean: a.mean + b.mean, variance: a.variance + b.variance };
}

/** The largest of a few neighbours lies about one deviation above their mean. */
export function maximised({ mean, variance }: Moments): Moments {
  return { mean: mean + Math.sqrt(variance), variance: 0.7 * variance };
}

/** Neighbours are correlated, so an average keeps a good part of their variance. */
export function averaged({ mean, variance }: Moments): Moments {
  return { mean, variance: variance / 4 };
}

/** Zero padding: only `share` of a window's taps meet the image. */
export function padded({ mean, variance }: Moments, share: number): Moments {
  return { mean: mean * share, variance: share * (variance + (1 - share) * mean * mean) };
}

/** The dot product of `weights` with taps that cycle through `channels`. */
export function weighted(channels: readonly Moments[], weights: Float32Array): Moments {
  let mean = 0;
  let variance = 0;
  for (let start = 0; start < weights.length; start += channels.length) {
    for (let channel = 0; channel < channels.length; channel++) {
      const weight = weights[start + channel];
      mean += weight * channels[channel].mean;
      variance += weight * weight * channels[channel].variance;
    }
  }
  return { mean, variance };
}

export function rootMeanSquare(channels: readonly Moments[]): number {
  return Math.sqrt(channels.reduce((total, { mean, variance }) => total + mean * mean + variance, 0) / channels.length);
}

/** An interval around zero that holds nearly all values. */
export function valueRange(channels: readonly Moments[]): { low: number; high: number } {
  const ends = (side: number): number[] =>
    channels.map(({ mean, variance }) => mean + side * COVERED_DEVIATIONS * Math.sqrt(variance));
  return { low: Math.min(0, ...ends(-1)), high: Math.max(0, ...ends(1)) };
}
