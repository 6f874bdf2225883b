import { existsSync } from 'node:fs';
import { describeWith } from '../../support/paths.js';

/** Chromium carries SwiftShader, in a folder that each distribution names in its own way. */
const manifest = ['/usr/lib/chromium', '/usr/lib64/chromium-browser', '/opt/google/chrome']
  .map((folder) => `${folder}/vk_swiftshader_icd.json`)
  .find(existsSync);

describeWith(manifest, "Chromium's SwiftShader", 'on SwiftShader', async () => {
  process.env.VK_DRIVER_FILES = manifest;
  const { testNumerics } = await import('./other-driver.js');
  testNumerics(/SwiftShader/, 4, {}, 1);
});
