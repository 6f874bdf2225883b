/** The models of the zoo. `architectures.py` builds each by its name. */
import type { Shape } from '../../src/base/shape.js';

export const GROUPS = ['zoo', 'held-out', 'files'] as const;
export type Group = (typeof GROUPS)[number];

export interface ZooModel {
  readonly name: string;
  readonly group: Exclude<Group, 'files'>;
  /** The shape of its one input. */
  readonly shape: Shape;
  /** PyTorch takes long to export and compile it, so it is started first. */
  readonly isSlow?: boolean;
}

const PHOTO = [1, 3, 224, 224];

export const CATALOGUE: readonly ZooModel[] = [
  { name: 'resnet50', group: 'zoo', shape: PHOTO },
  { name: 'resnext50', group: 'zoo', shape: PHOTO },
  { name: 'densenet121', group: 'zoo', shape: PHOTO, isSlow: true },
  { name: 'efficientnet_b0', group: 'zoo', shape: PHOTO, isSlow: true },
  { name: 'convnext_tiny', group: 'zoo', shape: PHOTO },
  { name: 'deeplab_v3', group: 'zoo', shape: [1, 3, 520, 520], isSlow: true },
  { name: 'style_512', group: 'zoo', shape: [1, 3, 512, 512] },
  { name: 'vit_small', group: 'zoo', shape: PHOTO },
  { name: 'minilm_128', group: 'zoo', shape: [1, 128, 384] },
  { name: 'llama_135m_token', group: 'zoo', shape: [1, 1, 576], isSlow: true },
  { name: 'tiny_sr_1080p', group: 'zoo', shape: [1, 3, 1080, 1920] },
  { name: 'compact_sr_540p', group: 'zoo', shape: [1, 3, 540, 960] },
  { name: 'whisper_encoder', group: 'held-out', shape: [1, 80, 3000] },
  { name: 'latent_decoder', group: 'held-out', shape: [1, 4, 64, 64] },
  { name: 'swin_tiny', group: 'held-out', shape: PHOTO, isSlow: true },
  { name: 'shufflenet_v2', group: 'held-out', shape: PHOTO },
];
