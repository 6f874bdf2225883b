/** Files of models on Hugging Face, downloaded by name, once, with a progress bar. */
import { createWriteStream, existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Progress } from '../src/cli/progress/progress.js';
import { formatBytes } from '../src/cli/report.js';
import { cacheFolder } from '../src/host/cache.js';

/**
 * Returns the file's path in Scoria's cache. Files of one repository keep their places beside each other, as a model
 * with external weights needs. `HF_ENDPOINT` names a mirror.
 */
export async function download(repository: string, file: string): Promise<string> {
  const path = join(cacheFolder(), 'models', encodeURIComponent(repository), file);
  if (existsSync(path)) return path;
  const url = `${process.env.HF_ENDPOINT ?? 'https://huggingface.co'}/${repository}/resolve/main/${file}`;
  const label = `downloading ${file} of ${repository}`;
  using progress = new Progress();
  progress.show(label);
  const response = await fetch(url).catch(() => undefined);
  if (!response?.ok || !response.body) {
    throw new Error(`cannot download ${url}: ${response ? `status ${response.status}` : 'no connection'}`);
  }

  const total = Number(response.headers.get('content-length'));
  async function* counted(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    let done = 0;
    for await (const chunk of chunks) {
      progress.show(label, (done += chunk.length), total, formatBytes);
      yield chunk;
    }
  }
  // Only a whole file gets the name, so that a broken download is never taken for a model.
  const partial = `${path}.${process.pid}.partial`;
  try {
    mkdirSync(dirname(path), { recursive: true });
    await pipeline(counted(response.body), createWriteStream(partial));
    renameSync(partial, path);
  } catch (error) {
    rmSync(partial, { force: true });
    throw new Error(`cannot download ${url}: ${(error as Error).message}`, { cause: error });
  }
  return path;
}
