/** Serves each kind of request that the C++ workload library makes. */
import { wordsOf } from '../../../base/byte-source.js';
import { ScoriaError } from '../../../base/errors.js';
import { compilerCall } from '../../../spirv/source-compiler.js';
import { answerLoad } from './load.js';
import { checkModule } from './module.js';
import type { PlannerHost, Request } from './request.js';
import { Sources } from './sources.js';

export type Answer = { readonly json: string; readonly blobs: readonly Uint8Array[] } | { readonly error: string };

function answer(request: Request, sources: Sources): { reply: object; blobs?: Uint8Array[] } {
  switch (request.kind) {
    case 'load':
      return answerLoad(request, sources);
    case 'module':
      return { reply: checkModule(request, wordsOf(sources.at(0).read())) };
    case 'source':
      return { reply: compilerCall(request) };
  }
}

/** Throws only for a fault of Scoria's own. */
export function serve(requestJson: string, host: PlannerHost): Answer {
  try {
    const { reply, blobs = [] } = answer(JSON.parse(requestJson) as Request, new Sources(host));
    return { json: JSON.stringify(reply), blobs };
  } catch (error) {
    if (error instanceof ScoriaError) return { error: error.message };
    throw error;
  }
}
