import type { Command } from 'commander';
import { packageVersion } from '../../host/package.js';
import { hasMlExtensions } from '../../gpu/vulkan/physical-device.js';
import { examineDevice } from '../doctor/device.js';
import { examineElevation } from '../doctor/elevation.js';
import type { Finding } from '../doctor/finding.js';
import {
  examineDrivers,
  examineLayers,
  examineLoader,
  examineShaderCompiler,
  layerManifests,
} from '../doctor/installation.js';
import { addExamples } from '../frame.js';
import { jsonOption } from '../options.js';
import { Progress } from '../progress.js';
import { printReport } from '../report.js';

interface Report {
  readonly scoria: string;
  readonly node: string;
  readonly platform: string;
  readonly healthy: boolean;
  readonly findings: readonly Finding[];
}

const INDENT = ' '.repeat(18);

export function define(command: Command): void {
  command.addOption(jsonOption()).action(({ json }: { json?: boolean }) => {
    const findings = examine();
    const healthy = findings.every(({ status }) => status !== 'problem');
    const platform = `${process.platform} ${process.arch}`;
    printReport({ scoria: packageVersion(), node: process.versions.node, platform, healthy, findings }, json, describe);
    if (!healthy) process.exitCode = 1;
  });
  addExamples(command, '', '--json');
}

function examine(): Finding[] {
  using progress = new Progress();
  progress.show('looking for devices');
  const loader = examineLoader();
  const drivers = loader.status === 'ok' ? examineDrivers() : undefined;
  const layers = examineLayers(drivers?.devices ?? []);
  const devices = (drivers?.devices ?? []).map((device) => {
    progress.show(`trying ${device.name}`);
    return examineDevice(device, layers.status === 'ok' || hasMlExtensions(device));
  });
  const elevation = layers.status === 'ok' ? examineElevation(layerManifests()) : [];
  return [loader, ...(drivers ? [drivers.finding] : []), layers, ...elevation, ...devices, examineShaderCompiler()];
}

function describe({ scoria, node, platform, healthy, findings }: Report): string[] {
  return [
    `Scoria ${scoria}, Node ${node}, ${platform}`,
    ...findings.flatMap(({ subject, status, summary, details = [], remedy }) => [
      (status === 'problem' ? 'PROBLEM' : status).padEnd(9) + subject.padEnd(9) + summary,
      ...[...details, ...(remedy ? [`Remedy: ${remedy}`] : [])].map((line) => INDENT + line),
    ]),
    healthy ? 'Scoria is ready.' : 'Until that is mended, only `--device reference` is sure to work.',
  ];
}
