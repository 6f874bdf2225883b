/**
 * Joins the `convert` command's modules into one file. Exporters start it once for each partition of a model, and Node
 * takes longer to load a hundred modules than to convert most models. Zod alone has that many, so the parts of it that
 * the converter uses are joined in too, there and in the module that the other commands load.
 */
import { readFileSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { build, type Plugin } from 'esbuild';

const CONVERTER = 'cli/commands/convert.ts';

/** The sources whose output is a bundle. */
export const BUNDLED: readonly string[] = [CONVERTER, 'formats/convert/shader-attributes.ts'];

/** These hold classes that other modules test for, or find the package by their own path. */
const SHARED = ['base/errors.js', 'cli/frame.js', 'host/package.js'];

export async function bundle(sourceFolder: string, file: string): Promise<Uint8Array> {
  const entry = join(sourceFolder, file);
  const zod = join(dirname(sourceFolder), 'node_modules/zod');
  const shared = SHARED.map((file) => join(sourceFolder, file));
  const leaveShared: Plugin = {
    name: 'leave-shared',
    setup: (bundler) =>
      bundler.onResolve({ filter: /^\..*\/(errors|frame|package)\.js$/ }, ({ path, resolveDir }) => {
        const target = resolve(resolveDir, path);
        if (!shared.includes(target)) return undefined;
        return { path: relative(dirname(entry), target).replaceAll(sep, '/'), external: true };
      }),
  };
  const joinZod: Plugin = {
    name: 'join-zod',
    setup: (bundler) => {
      bundler.onResolve({ filter: /^zod\/mini$/ }, () => ({ path: join(zod, 'mini/index.js'), sideEffects: false }));
      if (file === CONVERTER) return;
      bundler.onResolve({ filter: /^\./ }, ({ importer }) => (importer === entry ? { external: true } : undefined));
    },
  };
  const { outputFiles } = await build({
    absWorkingDir: dirname(sourceFolder),
    entryPoints: [entry],
    bundle: true,
    packages: 'external',
    plugins: [leaveShared, joinZod],
    footer: { js: `/* This file holds parts of Zod.\n\n${readFileSync(join(zod, 'LICENSE'), 'utf8')}*/` },
    format: 'esm',
    platform: 'node',
    target: 'node20',
    logLevel: 'silent',
    write: false,
  });
  return outputFiles[0].contents;
}
