import { type Command, Option } from 'commander';
import { Device } from '../../gpu/compute/device.js';
import { writeAtomically } from '../../host/write.js';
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
import { describeVerification } from '../doctor/verification-report.js';
import { type Verification, verifyDevice } from '../doctor/verify.js';
import { addExamples } from '../frame.js';
import { jsonOption, positiveInteger } from '../options.js';
import { ModelProgress } from '../progress/model-progress.js';
import { printReport } from '../report.js';

interface Report {
  readonly scoria: string;
  readonly node: string;
  readonly platform: string;
  readonly healthy: boolean;
  readonly findings: readonly Finding[];
  readonly verification?: Verification;
}

interface Flags {
  readonly verify?: boolean;
  readonly device?: string;
  readonly seconds: number;
  readonly report: string;
  readonly json?: boolean;
}

const INDENT = ' '.repeat(18);

export function define(command: Command): void {
  const verifying = (option: Option): Option => option.implies({ verify: true });
  command
    .option('--verify', 'also run each family of kernels against the reference, time a few, and write a report')
    .addOption(verifying(new Option('--device <device>', 'the device to verify, by index or part of its name')))
    .addOption(verifying(new Option('--seconds <count>', 'how long to verify').argParser(positiveInteger).default(60)))
    .addOption(verifying(new Option('--report <file>', 'where the report goes').default('scoria-report.json')))
    .addOption(jsonOption())
    .action((flags: Flags) => {
      const examined = reportOf(examine());
      const canRun = examined.findings.some(({ subject }) => subject === 'device');
      const report = flags.verify && canRun ? verify(examined, flags) : examined;
      printReport(report, flags.json, describe);
      if (!report.healthy) process.exitCode = 1;
    });
  addExamples(command, '', '--json', '--verify');
}

function reportOf(findings: readonly Finding[], verification?: Verification): Report {
  const healthy = findings.every(({ status }) => status !== 'problem');
  const platform = `${process.platform} ${process.arch}`;
  return { scoria: packageVersion(), node: process.versions.node, platform, healthy, findings, verification };
}

/** The file is written before each trial, so that it names the one in which a driver ends the process. */
function verify({ findings }: Report, { device: selector, seconds, report: path }: Flags): Report {
  using progress = new ModelProgress();
  using device = Device.open({ device: selector });
  const save = (report: Report): void => writeAtomically(path, `${JSON.stringify(report, undefined, 2)}\n`);
  const verification = verifyDevice(device, seconds, (sofar) => {
    progress.show(`verifying: ${sofar.running}`);
    save({ ...reportOf(findings, sofar), healthy: false });
  });
  const report = reportOf([...findings, describeVerification(verification, path)], verification);
  save(report);
  return report;
}

function examine(): Finding[] {
  using progress = new ModelProgress();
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
