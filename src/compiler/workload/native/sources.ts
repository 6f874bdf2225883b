import { checkedSource, type ByteSource } from '../../../base/byte-source.js';
import type { PlannerHost } from './request.js';

export interface SourcePlace {
  readonly source: number;
  readonly offset: number;
}

/** The host's files and arrays. Weights are never read from them: the plan says where they lie. */
export class Sources {
  private latest: SourcePlace = { source: 0, offset: 0 };

  constructor(private readonly host: PlannerHost) {}

  at(source: number): ByteSource {
    return checkedSource(this.host.sizes[source], (offset, length) => {
      this.latest = { source, offset };
      return this.host.read(source, offset, length);
    });
  }

  /** Where a part of one of the sources begins. Reading none of its bytes tells that. */
  locate(part: ByteSource): SourcePlace {
    part.read(0, 0);
    return this.latest;
  }
}
