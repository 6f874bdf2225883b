/**
 * The first import of each entry point that needs native code. In a bundle, the native modules would otherwise fail
 * first, with errors that do not tell the remedy.
 */
import { ScoriaError } from '../base/errors.js';

// A bundle has its own address or, as CommonJS, none.
if (!import.meta.url?.includes('/host/unbundled.')) {
  throw new ScoriaError(
    "Scoria loads native libraries from its own folder, so it cannot be bundled: mark it as external (esbuild's --external:scoria), and install it beside the bundle",
  );
}
