/** The options with which `run`, `check`, `tune` and `inspect` open a model and feed it. */
import { type Command, Option } from 'commander';
import { TYPE_NARROWINGS, type TypeNarrowing } from '../formats/convert/narrow.js';
import { NPY_TYPES, type NpyType } from '../formats/npy/array.js';
import type { InputShapes } from '../formats/tosa/input-shapes.js';
import { addImageOptions, type ImageFlags } from './image-options.js';
import { inputShapeOption } from './input-shape.js';
import { collect } from './options.js';

export interface ModelFlags extends ImageFlags {
  readonly input?: readonly string[];
  readonly inputShape?: InputShapes;
  readonly binDtype?: NpyType;
  readonly typeNarrowing: TypeNarrowing;
  readonly device?: string;
  readonly json?: boolean;
}

export function binDtypeOption(): Option {
  const types = Object.keys(NPY_TYPES).filter((name) => !name.startsWith('raw'));
  return new Option('--bin-dtype <type>', "the type of a .bin file's elements").choices(types);
}

export function addModelOptions(command: Command): Command {
  command
    .option('-i, --input <file>', 'an image or an array for the next input, or NAME=FILE (repeatable)', collect)
    .addOption(inputShapeOption())
    .addOption(binDtypeOption())
    .addOption(new Option('--type-narrowing <mode>', 'narrow f32 to f16').choices(TYPE_NARROWINGS).default('none'))
    .option('--device <device>', 'an index, a part of a name, or "reference" for the CPU');
  return addImageOptions(command);
}
