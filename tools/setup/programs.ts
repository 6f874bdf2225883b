/** Programs that go by several names. */
import { findTool } from '../../src/host/cache.js';

export function findPython(): string | undefined {
  return findTool('python3') ?? findTool('python');
}

export function findChromium(): string | undefined {
  return process.env.CHROMIUM ?? ['chromium', 'chromium-browser', 'google-chrome'].map(findTool).find(Boolean);
}
