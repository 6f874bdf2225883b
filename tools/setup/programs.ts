/** Finds what each machine names in its own way. */
import { findTool } from '../../src/host/cache.js';
import { query } from '../support/process.js';

export function findPython(): string | undefined {
  return findTool('python3') ?? findTool('python');
}

export function findChromium(): string | undefined {
  return process.env.CHROMIUM ?? ['chromium', 'chromium-browser', 'google-chrome'].map(findTool).find(Boolean);
}

/** The address that apt takes Debian's packages from. Apt knows it only once `apt-get update` has run. */
export function findDebianMirror(): string | undefined {
  return (
    query(findTool('apt-get'), ['indextargets', '--format', '$(REPO_URI)', 'Label: Debian'])?.split('\n')[0] ||
    undefined
  );
}
