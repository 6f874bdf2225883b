/** A scenario's resources by name, and the files behind them. Nothing here needs a device. */
import { resolve } from 'node:path';
import { bytesOf } from '../../base/byte-source.js';
import { ScoriaError } from '../../base/errors.js';
import { decodeUtf8 } from '../../base/utf8.js';
import { toSpirv, type ShaderCode } from '../../gpu/compute/shader-code.js';
import { specializationConstants, type Specialization } from '../../spirv/specialization.js';
import { concerning } from '../../host/errors.js';
import { SpirvModule } from '../../spirv/module.js';
import type { Owned } from '../../gpu/vulkan/owned.js';
import type { Counters } from './counters.js';
import { loadArray, locate, type DataSource } from './data-files.js';
import { quote, unknownName } from './names.js';
import type { ResourceFields, ScenarioResourceKind, ResourceSpec } from './schema.js';

export interface Setting {
  /** The scenario's own file, where it has one. */
  readonly file?: string;
  readonly inputDir: string;
  readonly outputDir: string;
  /** Keeps open files. */
  readonly owner: Owned;
  readonly counters: Counters;
  warn(message: string): void;
}

export class Catalog {
  private readonly byUid = new Map<string, ResourceSpec>();
  private readonly loaded = new Map<ResourceSpec, unknown>();

  constructor(
    readonly resources: readonly ResourceSpec[],
    readonly setting: Setting,
  ) {
    for (const resource of resources) {
      const other = this.byUid.get(resource.uid);
      if (other)
        throw new ScoriaError(`${resource.where}.uid: ${quote(resource.uid)} is also the uid of ${other.where}`);
      this.byUid.set(resource.uid, resource);
    }
  }

  /** `where` is the JSON path of the reference. */
  get<Kind extends ScenarioResourceKind>(uid: string, kinds: readonly Kind[], where: string): ResourceSpec<Kind> {
    const suits = (resource: ResourceSpec | undefined): boolean => kinds.some((kind) => kind === resource?.kind);
    const found = this.byUid.get(uid);
    if (suits(found)) return found as unknown as ResourceSpec<Kind>;
    const wanted = kinds.join(' or ');
    if (found) throw new ScoriaError(`${where}: ${quote(uid)} is a ${found.kind}, and a ${wanted} is needed`);
    throw new ScoriaError(
      `${where}: ${unknownName(
        wanted,
        uid,
        this.resources.filter(suits).map((each) => each.uid),
      )}`,
    );
  }

  /** Reads a resource's `src`, once however often it is asked for. */
  load<T>(resource: ResourceSpec & { readonly src: DataSource }, read: (source: DataSource) => T): T {
    const { src, where } = resource;
    const readOnce = (): T => read(typeof src === 'string' ? locate(this.setting.inputDir, src) : src);
    if (!this.loaded.has(resource)) this.loaded.set(resource, concerning(`${where}.src`, readOnce));
    return this.loaded.get(resource) as T;
  }

  rawData(uid: string, where: string): Uint8Array {
    return this.load(this.get(uid, ['raw_data'], where), (source) => loadArray(source).bytes);
  }

  /** Compiles a shader when it is first used. */
  spirv(shader: ResourceSpec<'shader'>): Uint32Array {
    const { type, stage, entry, uid: name, build_options: buildOptions, include_dirs = [] } = shader;
    return this.load(shader, (source) => {
      // Arm's runner looks for these from the working folder.
      const includeDirs = include_dirs.flatMap((folder) => [locate(this.setting.inputDir, folder), resolve(folder)]);
      const options = { buildOptions, includeDirs };
      const language = ({ 'SPIR-V': 'spirv', GLSL: 'glsl', HLSL: 'hlsl' } as const)[type];
      const codeOf = (): ShaderCode => {
        if (typeof source === 'string') return { ...options, path: source, language };
        if (language === 'spirv') return bytesOf(source);
        const text = decodeUtf8(bytesOf(source));
        return { ...options, name, ...(language === 'glsl' ? { glsl: text } : { hlsl: text }) };
      };
      return toSpirv(codeOf(), { stage, entryPoint: entry });
    });
  }

  /** As in Vulkan, a value for an id that the module lacks has no effect. */
  specialization(
    words: Uint32Array,
    values: ResourceFields<'shader'>['specialization_constants'] = [],
    where: string,
  ): Specialization {
    const declared = values.length > 0 ? specializationConstants(new SpirvModule(words)).map(({ id }) => id) : [];
    for (const { id } of values)
      if (!declared.includes(id)) this.setting.warn(`${where}: the module has no specialization constant ${id}`);
    const used = values.filter(({ id }) => declared.includes(id));
    return Object.fromEntries(used.map(({ id, value }) => [id, ArrayBuffer.isView(value) ? bytesOf(value) : value]));
  }
}
