import { type Command, Option } from 'commander';
import { ScoriaError } from '../../base/errors.js';
import { decodeVgf } from '../../formats/vgf/decode.js';
import { encodeVgfChunks } from '../../formats/vgf/encode.js';
import {
  formatVersion,
  isAtLeast,
  LATEST_VGF_VERSION,
  VGF_VERSIONS,
  type VgfVersionName,
} from '../../formats/vgf/layout.js';
import { addArmVersion, transform } from '../arm-tools.js';
import { addExamples } from '../frame.js';

interface Flags {
  readonly input: string;
  readonly output: string;
  readonly vgfVersion?: VgfVersionName;
}

export function define(command: Command): void {
  addArmVersion(command)
    .description('write a VGF again in the latest version of the format')
    .requiredOption('-i, --input <file>', 'the VGF')
    .requiredOption('-o, --output <file>', 'where to write; nothing is written if the input is already the latest')
    .addOption(new Option('--vgf-version <version>', 'write this version, whatever the input is').choices(VGF_VERSIONS))
    .action(update);
  addExamples(command, '-i old.vgf -o new.vgf', '-i new.vgf -o old.vgf --vgf-version 0.4.3');
}

async function update({ input, output, vgfVersion }: Flags): Promise<void> {
  if (input === output && input !== '-') throw new ScoriaError(`cannot write ${output}: that would replace the input`);
  await transform(input, output, (source) => {
    const vgf = decodeVgf(source);
    if (vgfVersion || !isAtLeast(vgf.version, LATEST_VGF_VERSION)) return encodeVgfChunks(vgf, { version: vgfVersion });
    console.log(`VGF file is already at the latest version: ${formatVersion(vgf.version)}`);
    return undefined;
  });
}
