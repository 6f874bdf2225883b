/**
 * In an elevated process, Windows's Vulkan loader ignores the variables that name folders, and the user's own part of the
 * registry. It finds only the layers that are listed for the whole machine.
 */
import { join } from 'node:path';
import koffi from 'koffi';
import { REGISTER_SCRIPT } from '../../host/package.js';
import type { Finding } from './finding.js';

const LAYERS_KEY = 'SOFTWARE\\Khronos\\Vulkan\\ExplicitLayers';

/** `manifests` are the paths of the layers' manifests. There is a finding only in an elevated Windows process. */
export function examineElevation(manifests: readonly string[]): Finding[] {
  if (process.platform !== 'win32' || !isElevated()) return [];
  const subject = 'process';
  if (manifests.every(isRegistered)) {
    return [{ subject, status: 'ok', summary: 'elevated, and the layers are registered for such processes' }];
  }
  const script = join(manifests[0], '../../../..', REGISTER_SCRIPT);
  return [
    {
      subject,
      status: 'warning',
      summary: 'elevated, so the Vulkan loader ignores VK_ADD_LAYER_PATH',
      details: ["Scoria's own commands work, but other programs that are started from here will not find the layers"],
      remedy: `Start them without elevation, or run "${script}" to list the layers under HKLM\\${LAYERS_KEY}.`,
    },
  ];
}

/** The loader's test: whether the process's integrity level is high or above. */
function isElevated(): boolean {
  const [CURRENT_PROCESS_TOKEN, TOKEN_INTEGRITY_LEVEL, HIGH_INTEGRITY] = [-4, 25, 0x3000];
  const read = koffi.load('advapi32.dll').func('int GetTokenInformation(intptr_t, int, void *, uint32_t, void *)');
  const label = Buffer.alloc(128);
  const size = new Uint32Array(1);
  if (!read(CURRENT_PROCESS_TOKEN, TOKEN_INTEGRITY_LEVEL, label, label.length, size)) return false;
  // A pointer and its attributes come first. The identifier follows, with the level after its 8-byte header.
  return label.readUInt32LE(16 + 8) >= HIGH_INTEGRITY;
}

/** A manifest is listed as a value's name. The loader skips it unless the value is zero. */
function isRegistered(manifest: string): boolean {
  const [HKEY_LOCAL_MACHINE, ONLY_DWORD] = [0x80000002 | 0, 0x10];
  const read = koffi
    .load('advapi32.dll')
    .func('long RegGetValueW(intptr_t, str16, str16, uint32_t, void *, void *, void *)');
  const value = Uint32Array.of(1);
  const status = read(HKEY_LOCAL_MACHINE, LAYERS_KEY, manifest, ONLY_DWORD, null, value, Uint32Array.of(4)) as number;
  return status === 0 && value[0] === 0;
}
