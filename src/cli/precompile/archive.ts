/** Compiles jobs for targets, and collects the replies as a shipped file. */
import { createHash } from 'node:crypto';
import { bytesOf } from '../../base/byte-source.js';
import { ScoriaError } from '../../base/errors.js';
import { compile } from '../../compiler/dispatch.js';
import type { DeviceProfile } from '../../compiler/plan/device.js';
import type { CompilerHost } from '../../compiler/plan/request.js';
import { SHIPPED_MAGIC, type ShippedIndex, type ShippedReply } from '../../compiler/plan/shipped.js';
import { packageVersion } from '../../host/package.js';
import type { CompileJob } from './jobs.js';

function digestOf(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('hex');
}

export class Archive {
  private readonly targets: DeviceProfile[] = [];
  private readonly replies: ShippedReply[] = [];
  private readonly blobs: ShippedIndex['blobs'][number][] = [];
  private readonly contents: Uint8Array[] = [];
  /** Each blob's number, by its digest, since shapes and targets have many kernels in common. */
  private readonly numbers = new Map<string, number>();

  add({ request, module, readConstant }: CompileJob, device: DeviceProfile, onKernel: CompilerHost['onKernel']): void {
    const constantsRead: Record<number, string> = {};
    const reply = compile(JSON.stringify({ ...request, device, settings: {} }), {
      module,
      onKernel,
      readConstant: (id: number): Uint8Array => {
        const bytes = readConstant(id);
        constantsRead[id] ??= digestOf(bytes);
        return bytes;
      },
    });
    if ('error' in reply) throw reply.cause === 'internal' ? new Error(reply.error) : new ScoriaError(reply.error);
    if (!this.targets.includes(device)) this.targets.push(device);
    this.replies.push({
      target: this.targets.indexOf(device),
      module: digestOf(bytesOf(module)),
      request: this.store(Buffer.from(JSON.stringify(request))),
      constantsRead,
      parts: [Buffer.from(reply.json), ...reply.blobs].map((part) => this.store(part)),
    });
  }

  /** The file, in pieces. */
  encode(): Uint8Array[] {
    const { targets, blobs, replies } = this;
    const index = Buffer.from(
      JSON.stringify({ version: packageVersion(), targets, blobs, replies } satisfies ShippedIndex),
    );
    const length = bytesOf(BigUint64Array.of(BigInt(index.length)));
    return [Buffer.from(SHIPPED_MAGIC), length, Buffer.from(digestOf(index), 'hex'), index, ...this.contents];
  }

  private store(bytes: Uint8Array): number {
    const digest = digestOf(bytes);
    if (!this.numbers.has(digest)) {
      const { offset = 0, size = 0 } = this.blobs.at(-1) ?? {};
      this.numbers.set(digest, this.blobs.push({ offset: offset + size, size: bytes.length, digest }) - 1);
      this.contents.push(bytes);
    }
    return this.numbers.get(digest)!;
  }
}
