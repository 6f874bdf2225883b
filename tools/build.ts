/** `npm run build [PART…]` */
import { buildParts, DEFAULT_PARTS } from './build/parts.js';
import { runScript } from './support/process.js';

const named = process.argv.slice(2);
await runScript('build', () => buildParts(named.length > 0 ? named : DEFAULT_PARTS));
