/** The race's figures. They are written out whenever one arrives, so a run that is cut short loses none. */
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { writeAtomically } from '../../src/host/write.js';
import type { Part } from './options.js';
import type { Figures } from './protocol.js';
import { describeZoo, geometricMeans, type ModelReport, type Outcome, type ZooReport } from './report.js';
import type { Stage } from './stage.js';
import type { Subject } from './subject.js';

export class Results {
  private readonly files: readonly string[];
  private readonly models = new Map<string, ModelReport>();
  private readonly header: Omit<ZooReport, 'models' | 'means'>;

  constructor({ folder, flags, device, python }: Stage, subjects: readonly Subject[]) {
    const own = join(folder, 'results.json');
    this.files = flags.save === undefined ? [own] : [own, flags.save];
    const earlier = flags.keep && existsSync(own) ? (JSON.parse(readFileSync(own, 'utf8')) as ZooReport) : undefined;
    if (earlier && earlier.device !== device.name)
      throw new ScoriaError(`the figures in ${own} are from ${earlier.device}, so they cannot be kept`);
    for (const model of earlier?.models ?? []) this.models.set(model.name, model);
    for (const { name, group } of subjects)
      if (!this.models.has(name)) this.models.set(name, { name, group, parts: {} });
    const versions = { ...earlier?.versions, ...python.installation.versions };
    this.header = { version: 1, device: device.name, versions, run: new Date().toISOString() };
    this.write();
  }

  get report(): ZooReport {
    const models = [...this.models.values()];
    return { ...this.header, models, means: geometricMeans(models) };
  }

  record({ name, file }: Subject, part: Part, outcome: Figures & Pick<Outcome, 'failure'>): void {
    const model = this.models.get(name) as ModelReport;
    const parts = { ...model.parts, [part]: { ...outcome, run: this.header.run } };
    this.models.set(name, { ...model, fileBytes: statSync(file, { throwIfNoEntry: false })?.size, parts });
    this.write();
  }

  private write(): void {
    const { report } = this;
    for (const file of this.files) {
      writeAtomically(file, `${JSON.stringify(report, undefined, 2)}\n`);
      writeAtomically(`${file.replace(/\.json$/i, '')}.md`, `${describeZoo(report).join('\n')}\n`);
    }
  }
}
