export interface Finding {
  /** `loader`, `driver`, `layers`, `process`, `device`, `shaders` or `kernels`. */
  readonly subject: string;
  /** After a `problem`, models cannot run there. A `warning` costs speed, or a feature that not everyone needs. */
  readonly status: 'ok' | 'warning' | 'problem';
  readonly summary: string;
  readonly details?: readonly string[];
  readonly remedy?: string;
}

export function formatVulkanVersion(version: number): string {
  return `${(version >>> 22) & 0x7f}.${(version >>> 12) & 0x3ff}.${version & 0xfff}`;
}
