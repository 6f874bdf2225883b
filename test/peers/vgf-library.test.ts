/** The native VGF library beside Arm's: the same files, the same source and the same binary interface. */
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { encodeVgf } from '../../src/formats/vgf/index.js';
import { findPython } from '../../tools/setup/programs.js';
import {
  buildVgfLibrary,
  compileWith,
  expectInterchange,
  pythonCodec,
  typescript,
  walker,
} from '../native/vgf/codecs.js';
import { randomVgf } from '../native/vgf/random-vgf.js';
import { peer } from '../support/peers.js';
import { runOk } from '../support/process.js';
import { Random } from '../support/random.js';

const ours = await buildVgfLibrary();
const arm = await peer('arm');
const prefix = join(arm.sitePackages, 'vgf_lib/binaries');
const theirs = { include: join(prefix, 'include'), link: [join(prefix, 'lib/libvgf.a'), '-lstdc++'] };

const random = new Random(11);
const models = Array.from({ length: 150 }, () => randomVgf(random));
const codecs = { typescript, python: pythonCodec(findPython(), ours.pythonPath), arm: pythonCodec(arm.python) };

it.each(Object.entries(codecs))("random VGFs written by %s read the same in Arm's decoder and ours", (_, encoder) => {
  expectInterchange(models, encoder, codecs);
});

it("a C program compiled with Arm's headers reads the same with either library", () => {
  const files = models.map((model) => encodeVgf(model));
  const expected = walker(theirs)(files);
  expect(expected).not.toContain('refused');
  expect(walker({ ...theirs, link: ours.link })(files)).toEqual(expected);
});

it("has every name of Arm's vgfpy", () => {
  const script = `import vgfpy
for name, value in vars(vgfpy).items():
    members = [*dir(value), *getattr(value, "__dataclass_fields__", ())] if isinstance(value, type) else []
    print(name, *(f"{name}.{member}" for member in members if member[0] != "_" and member not in ("name", "value")))`;
  const names = (python: string, PYTHONPATH?: string) =>
    runOk(python, ['-c', script], { env: { PYTHONPATH } }).split(/\s+/);
  const ourNames = new Set(names(findPython()!, ours.pythonPath));
  expect(names(arm.python).filter((name) => !name.startsWith('_') && !ourNames.has(name))).toEqual([]);
});

it("names and sizes formats as Arm's helpers do", () => {
  const [ourLines, theirLines] = [ours, theirs].map((library) =>
    runOk(compileWith(library, 'enum_names.cpp'), []).split('\n'),
  );
  expect(theirLines.length).toBeGreaterThan(250);
  // Arm's joins a name to its aliases, and cannot read the result back. It calls bfloat16 and fp8 plain SFLOAT.
  const differing = theirLines.filter((line) => !line.includes(' / ') && !ourLines.includes(line));
  expect(differing.filter((line) => !/_BLOCK |FPENCODING.* SFLOAT$|SBS80/.test(line))).toEqual([]);
  expect(ourLines).toContain('VK_FORMAT_R16_SFLOAT_FPENCODING_BFLOAT16_ARM 2 BFLOAT16');
});
