/** `npm run bench -- zoo`: Scoria and its peers on ordinary models, as `torch.onnx.export` writes them. */
import { ScoriaError } from '../../src/base/errors.js';
import { printReport, warn } from '../../src/cli/report.js';
import { announce, NVIDIA } from '../machine.js';
import { chooseModels, type Part, PARTS, type ZooFlags } from './options.js';
import { Race } from './race.js';
import { describeZoo, isOurs } from './report.js';
import { Results } from './results.js';
import { Stage } from './stage.js';
import { Subject } from './subject.js';

/** Why this machine cannot run a part, if it cannot. */
function obstacle(part: Part, { device, python }: Stage): string | undefined {
  if (isOurs(part)) return undefined;
  if (part === 'ncnn' || part === 'webgpu') return python.lack(part);
  const hasCuda = device.properties.vendorID === NVIDIA && python.installation.hasCuda;
  return hasCuda ? python.lack('torch') : 'it needs an NVIDIA device and a PyTorch with CUDA';
}

function chooseParts(stage: Stage, hasPeers: boolean): Part[] {
  const asked = stage.flags.parts;
  return (asked ?? PARTS).filter((part) => {
    if (!hasPeers) return isOurs(part);
    const reason = obstacle(part, stage);
    if (reason && asked) throw new ScoriaError(`${part} cannot run: ${reason}`);
    if (reason) warn(`${part} is left out: ${reason}`);
    return !reason;
  });
}

export async function raceZoo(words: readonly string[], flags: ZooFlags): Promise<void> {
  const { models, files } = chooseModels(words);
  const stage = new Stage(flags);
  const subjects = [...models, ...files].map((source) => new Subject(source, stage));
  const unexported = subjects.find(({ model, isExported }) => model && !isExported);
  const lack = unexported && stage.python.lack('torch');
  if (lack) throw new ScoriaError(`${unexported.name} cannot be exported, as ${lack}`);
  const parts = chooseParts(stage, models.length > 0);
  const results = new Results(stage, subjects);
  const print = (): void => printReport(results.report, flags.json, describeZoo);
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.on(signal, () => {
      print();
      process.exit(1);
    });
  }

  await new Race(stage, results).run(subjects, parts);
  announce(`the exports, logs and results are in ${stage.folder}`);
  print();
  const { models: reported, run } = results.report;
  const ours = reported.flatMap((model) => PARTS.filter(isOurs).map((part) => model.parts[part]));
  if (ours.some((outcome) => outcome?.failure && outcome.run === run)) process.exitCode = 1;
}
