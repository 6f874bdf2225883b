/** Which files go to which inputs. Folders, or many files for one input, make a job of several items. */
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, extname, join, resolve } from 'node:path';
import { ScoriaError } from '../../base/errors.js';
import { isArrayName } from '../../host/array-file.js';
import { attempt } from '../../host/errors.js';
import { isImageName } from '../../host/images/formats.js';

export interface GivenPath {
  readonly path: string;
  /** The position of the input that it was named for. Otherwise it goes to the next that is free. */
  readonly input?: number;
}

/** The files of one run. */
export interface Item {
  /** An item's name in a job: a relative path without an extension, after which the results are named. */
  readonly name: string;
  readonly paths: readonly GivenPath[];
  /** Why it cannot be run. */
  readonly problem?: string;
}

interface Listed {
  readonly path: string;
  /** Below the folder that was given. */
  readonly route: string;
}

const inOrder = new Intl.Collator('en', { numeric: true }).compare;
const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();
const withoutExtension = (route: string): string => route.slice(0, route.length - extname(route).length);

/** `skipped` is a folder of results, which may lie within a folder of inputs. */
export function listItems(
  specs: readonly string[],
  names: readonly string[],
  skipped?: string,
): { items: Item[]; isJob: boolean } {
  const given = specs.flatMap((spec) => parseSpec(spec, names));
  const unnamed = given.filter(({ input }) => input === undefined);
  const areMany = unnamed.length > 1 && names.length - (given.length - unnamed.length) === 1;
  const list = ({ path }: GivenPath): Listed[] =>
    isFolder(path) ? listFolder(path, skipped) : [{ path, route: basename(path) }];
  const folders = given.filter((each) => isFolder(each.path) && !(areMany && unnamed.includes(each)));
  const lead = areMany ? unnamed[0] : folders.shift();
  if (!lead) return { items: [{ name: '', paths: given }], isJob: false };

  // The files of further folders pair with those of the first by name, as images do with their masks.
  const partners = new Map(
    folders.map((folder) => [folder, new Map(list(folder).map(({ path, route }) => [withoutExtension(route), path]))]),
  );
  const listed = (areMany ? unnamed : [lead]).flatMap(list);
  const resultNames = distinctNames(listed);
  const slots = areMany ? given.filter((each) => each === lead || !unnamed.includes(each)) : given;
  const items = listed.map(({ path, route }, at): Item => {
    const stem = withoutExtension(route);
    const lacking = folders.find((folder) => !partners.get(folder)!.has(stem));
    const paths = slots.map((slot) => ({
      ...slot,
      path: slot === lead ? path : (partners.get(slot)?.get(stem) ?? slot.path),
    }));
    return { name: resultNames[at], paths, problem: lacking && `${path}: ${lacking.path} has no file named ${stem}` };
  });
  return { items, isJob: true };
}

function parseSpec(spec: string, names: readonly string[]): GivenPath[] {
  if (spec.includes('=') && !existsSync(spec) && !/^https?:\/\//.test(spec)) {
    const input = names.findIndex((name) => spec.startsWith(`${name}=`));
    if (input >= 0) return [{ input, path: spec.slice(names[input].length + 1) }];
    throw new ScoriaError(`${spec} is neither a file nor NAME=FILE for this model: ${describeNames(names)}`);
  }
  // A folder of ONNX's test data holds the inputs of one run, beside its expected outputs.
  const testData = isFolder(spec) ? namesIn(spec).filter((name) => /^input_\d+\.pb$/.test(name)) : [];
  return testData.length > 0 ? testData.map((name) => ({ path: join(spec, name) })) : [{ path: spec }];
}

export function describeNames(names: readonly string[]): string {
  return `its inputs are ${names.join(', ') || 'none'}`;
}

function namesIn(folder: string): string[] {
  return attempt(`read ${folder}`, () => readdirSync(folder))
    .filter((name) => !name.startsWith('.'))
    .sort(inOrder);
}

/** The images in a folder and below it or, if there are none, the arrays. Hidden files are left out. */
function listFolder(folder: string, skipped: string | undefined): Listed[] {
  const seen = new Set<string>();
  const walk = (route: string): string[] => {
    const { dev, ino } = statSync(join(folder, route));
    // Links may lead in a circle.
    if (seen.has(`${dev} ${ino}`)) return [];
    seen.add(`${dev} ${ino}`);
    return namesIn(join(folder, route)).flatMap((name) => {
      const path = join(folder, route, name);
      if (!isFolder(path)) return join(route, name);
      return skipped !== undefined && resolve(path) === resolve(skipped) ? [] : walk(join(route, name));
    });
  };
  const all = walk('');
  const routes = all.some(isImageName) ? all.filter(isImageName) : all.filter(isArrayName);
  if (routes.length === 0) throw new ScoriaError(`the folder ${folder} holds no images or arrays`);
  return routes.map((route) => ({ route, path: join(folder, route) }));
}

/** `a.jpg` and `a.png` keep their extensions, and a second `a.jpg` gets a number, so that no result replaces another. */
function distinctNames(listed: readonly Listed[]): string[] {
  const counts = new Map<string, number>();
  const stems = listed.map(({ route }) => withoutExtension(route).toLowerCase());
  for (const stem of stems) counts.set(stem, (counts.get(stem) ?? 0) + 1);
  const taken = new Set<string>();
  return listed.map(({ route }, at) => {
    const wanted = counts.get(stems[at])! > 1 ? route : withoutExtension(route);
    let name = wanted;
    for (let number = 2; taken.has(name.toLowerCase()); number++) name = `${wanted}-${number}`;
    taken.add(name.toLowerCase());
    return name;
  });
}
