/** Empties every view of `buffer`, so that none can be used any more, and lets go of its contents. */
export function detach(buffer: ArrayBuffer): void {
  // Node 20 has no `ArrayBuffer.transfer`, and `structuredClone` copies external buffers. A byte stream takes them.
  new ReadableStream({ type: 'bytes', start: (controller): void => controller.enqueue(new Uint8Array(buffer)) });
}
