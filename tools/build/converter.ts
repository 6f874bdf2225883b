/**
 * Joins the `convert` command's modules into one file. Exporters start it once for each partition of a model, and Node
 * takes longer to load a hundred modules than to convert most models.
 */
import { dirname, join, relative, resolve, sep } from 'node:path';
import { build, type Plugin } from 'esbuild';

export const CONVERTER: string = 'cli/commands/convert.ts';

/** These hold classes that other modules test for, or find the package by their own path. */
const SHARED = ['base/errors.js', 'cli/frame.js', 'host/package.js'];

export async function bundleConverter(sourceFolder: string): Promise<Uint8Array> {
  const entry = join(sourceFolder, CONVERTER);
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
  const { outputFiles } = await build({
    absWorkingDir: dirname(sourceFolder),
    entryPoints: [entry],
    bundle: true,
    packages: 'external',
    plugins: [leaveShared],
    format: 'esm',
    platform: 'node',
    target: 'node20',
    logLevel: 'silent',
    write: false,
  });
  return outputFiles[0].contents;
}
