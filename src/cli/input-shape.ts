import { InvalidArgumentError, Option } from 'commander';
import type { InputShapes } from '../formats/tosa/input-shapes.js';

/** `--input-shape`, whose value becomes `InputShapes`. */
export function inputShapeOption(): Option {
  const description = 'fix a dynamic input: 1,224,224,3 for the next one, or NAME=… or INDEX=… (repeatable)';
  return new Option('--input-shape <shape>', description).argParser(addInputShape);
}

/** The input that a value of `--input-shape` names, if it names one, and its shape. */
export function parseInputShape(text: string): { key?: string | number; shape: number[] } {
  // Names from TensorFlow hold colons, so the last separator counts.
  const [, key, list]: (string | undefined)[] = /^(?:(.+)[=:])?\s*\[?([^=:]*?)\]?\s*$/.exec(text) ?? [];
  const extents = list?.split(/[,x×]/i).map((extent) => (/^\s*\d{1,10}\s*$/.test(extent) ? Number(extent) : 0));
  if (!extents || extents.includes(0)) {
    throw new InvalidArgumentError('Expected positive extents, as in 1,224,224,3 or image=1x224x224x3.');
  }
  return { key: key !== undefined && /^\d+$/.test(key) ? Number(key) : key, shape: extents };
}

function addInputShape(text: string, previous: InputShapes = new Map()): InputShapes {
  const { key = previous.size, shape } = parseInputShape(text);
  return new Map(previous).set(key, shape);
}
