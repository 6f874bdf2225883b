/** Not for the compiler, as QuickJS has no text codecs. */
const decoder = new TextDecoder();
const encoder = new TextEncoder();

export function decodeUtf8(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

export function encodeUtf8(text: string): Uint8Array {
  return encoder.encode(text);
}
