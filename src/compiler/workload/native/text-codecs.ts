/** QuickJS has no text codecs, and the VGF reader needs them. The library supplies both directions. */
declare function scoriaDecodeUtf8(bytes: Uint8Array): string;
declare function scoriaEncodeUtf8(text: string): Uint8Array;

Object.assign(globalThis, {
  TextDecoder: class {
    readonly decode = (bytes: Uint8Array): string => scoriaDecodeUtf8(bytes);
  },
  TextEncoder: class {
    readonly encode = (text: string): Uint8Array => scoriaEncodeUtf8(text);
  },
});
