import { InvalidArgumentError, Option } from 'commander';
import type { InputShapes } from '../formats/tosa/input-shapes.js';

/** `--input-shape`, whose value becomes `InputShapes`. */
export function inputShapeOption(): Option {
  const description = 'fix a dynamic input: 1,224,224,3 for the next one, or NAME=… or INDEX=… (repeatable)';
  return new Option('--input-shape <shape>', description).argParser(addInputShape);
}

function addInputShape(text: string, previous: InputShapes = new Map()): InputShapes {
  // Names from TensorFlow hold colons, so the last separator counts.
  const [, key = String(previous.size), list] = /^(?:(.+)[=:])?\s*\[?([^=:]*?)\]?\s*$/.exec(text) ?? [];
  const extents = list?.split(/[,x×]/i).map((extent) => (/^\s*\d{1,10}\s*$/.test(extent) ? Number(extent) : 0));
  if (!extents || extents.includes(0)) {
    throw new InvalidArgumentError('Expected positive extents, as in 1,224,224,3 or image=1x224x224x3.');
  }
  return new Map(previous).set(/^\d+$/.test(key) ? Number(key) : key, extents);
}
