import type { DrawingKind } from '../../host/images/drawing.js';
import type { ModelFlags } from '../model-options.js';

export interface RunFlags extends ModelFlags {
  readonly output?: string;
  readonly images?: boolean;
  readonly draw?: DrawingKind;
  readonly labels?: string;
  readonly labelOffset?: number;
  readonly top: number;
  readonly repeat?: number;
}
