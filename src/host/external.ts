/** The files that a model names, such as ONNX's external weights. They must lie in the model's own folder. */
import { realpathSync, statSync } from 'node:fs';
import { dirname, isAbsolute, relative, resolve, sep, win32 } from 'node:path';
import { FormatError } from '../base/errors.js';
import type { ExternalReader } from '../formats/onnx/index.js';
import { attempt, concerning } from './errors.js';
import { openFileSource } from './file-source.js';

/** `onRead` is told each file's path, so that a command can refuse to write over it. */
export function externalReader(modelPath: string, onRead?: (path: string) => void): ExternalReader {
  return (location, offset, length) => {
    const path = locateBeside(modelPath, location);
    onRead?.(path);
    using file = openFileSource(path);
    return concerning(location, () => file.read(offset, length));
  };
}

function isWithin(folder: string, path: string): boolean {
  const route = relative(folder, path);
  return route.split(sep)[0] !== '..' && !isAbsolute(route);
}

function locateBeside(modelPath: string, location: string): string {
  const refuse = (why: string): FormatError => new FormatError(`its data file ${JSON.stringify(location)} ${why}`);
  const folder = dirname(resolve(modelPath));
  const named = resolve(folder, location);
  if (/\p{Cc}/u.test(location) || win32.isAbsolute(location) || !isWithin(folder, named)) {
    throw refuse("is outside the model's folder");
  }
  const follow = (path: string): string => attempt(`read ${path}`, () => realpathSync(path));
  const target = follow(named);
  // A model hub's cache links the model and its data into one folder of blobs.
  if (![follow(folder), dirname(follow(modelPath))].some((home) => isWithin(home, target))) {
    throw refuse("is a link that leads outside the model's folder");
  }
  if (!statSync(target).isFile()) throw refuse('is not a regular file');
  return target;
}
