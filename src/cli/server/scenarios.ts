/** Arm's scenario API. Every result is a number, or a list of numbers and byte strings, so that C++ needs no parser. */
import { resolve } from 'node:path';
import * as z from 'zod';
import { bytesOf } from '../../base/byte-source.js';
import { ScoriaError } from '../../base/errors.js';
import { sum } from '../../base/math.js';
import { formatShape, sameShape, type Shape } from '../../base/shape.js';
import { encodeUtf8 } from '../../base/utf8.js';
import { NPY_TYPES } from '../../formats/npy/array.js';
import { decodeVgf } from '../../formats/vgf/decode.js';
import { toSpirv } from '../../gpu/compute/shader-code.js';
import { formatInfo, nameOfFormat } from '../../gpu/vulkan/format.js';
import { parseFile } from '../../host/read.js';
import { ScenarioBuilder } from '../../runtime/scenario/builder.js';
import { npyTypeOfFormat } from '../../runtime/scenario/data-files.js';
import { MEMORY_KINDS, type MemoryObjectKind } from '../../runtime/scenario/memory.js';
import { quote, unknownName } from '../../runtime/scenario/names.js';
import { extensionsNamed, logWarnings, type ScenarioOptions } from '../../runtime/scenario/options.js';
import { loadScenario, type ResourceSummary, type Scenario } from '../../runtime/scenario/scenario.js';
import { builderMethods } from './arm-builder.js';
import { memoryId, optionalPath, OPTIONS, SHADER_SOURCE } from './arm-structs.js';
import { byteString, call, Remote, type Calls } from './calls.js';

const UPLOAD = {
  id: memoryId,
  data: byteString,
  shape: z.array(z.int()),
  format: z.uint32().optional(),
  mip_levels: z.uint32().default(1),
  /** The letter by which NumPy knows the kind of the array's elements. */
  element_kind: z.string().optional(),
};

export const FUNCTIONS: Calls = {
  load: call(
    { path: z.string(), work_dir: optionalPath, output_dir: optionalPath, options: OPTIONS },
    // Arm's API, unlike its command, saves results in the working folder.
    async ({ path, work_dir: inputDir, output_dir: outputDir = '.', options }) =>
      remoteScenario(await loadScenario(path, { ...optionsOf(options), inputDir, outputDir })),
  ),
  builder: () => {
    const builder = new ScenarioBuilder();
    const build = call({ options: OPTIONS }, ({ options }) => remoteScenario(builder.build(optionsOf(options))));
    return new Remote({ ...builderMethods(builder), build });
  },
  readShader: call(SHADER_SOURCE, ({ path, entry, stage, shader_type: language, ...info }) => {
    const source = { path, language, buildOptions: info.build_options, includeDirs: info.include_dirs };
    return bytesOf(toSpirv(source, { stage, entryPoint: entry || undefined }));
  }),
  readVgf: call({ path: z.string() }, ({ path }) =>
    parseFile(path, (bytes) => {
      decodeVgf(bytes);
      return bytesOf(bytes);
    }),
  ),
};

/** Paths are resolved now, since the client may change its working folder before it runs the scenario. */
function optionsOf(options: z.output<typeof OPTIONS>): ScenarioOptions {
  const absolute = (path?: string): string | undefined => path && resolve(path);
  const path = options.enable_pipeline_caching ? absolute(options.pipeline_cache_path) : undefined;
  if (options.enable_pipeline_caching && !path) throw new ScoriaError('pipeline caching needs the path of its file');
  const { clear_pipeline_cache: clear, fail_on_pipeline_cache_miss: failOnMiss } = options;
  return {
    deviceOptions: {
      disabledExtensions: extensionsNamed(options.disabled_extensions),
      robustness: options.enable_robustness_features,
    },
    pipelineCache: path ? { path, clear, failOnMiss } : undefined,
    debugMarkers: options.enable_gpu_debug_markers,
    captureFrame: options.capture_frame,
    profilingPath: absolute(options.profiling_path),
    perfCountersPath: absolute(options.perf_counters_path),
    graphProfilingDir: absolute(options.graph_profiling_dump_dir),
    sessionMemoryDir: absolute(options.session_rams_dump_dir),
    neuralDebugDatabaseDir: absolute(options.neural_debug_database_dump_dir),
    neuralStatisticsDir: absolute(options.neural_statistics_dump_dir),
    neuralStatisticsMode: options.neural_statistics_mode,
  };
}

function remoteScenario(scenario: Scenario): Remote {
  const { resources } = scenario;
  const byKind = Object.fromEntries(MEMORY_KINDS.map((kind) => [kind, resources.filter((each) => each.kind === kind)]));
  const find = ({ kind, value }: { kind: MemoryObjectKind; value: number }): ResourceSummary => {
    if (!byKind[kind][value]) throw new ScoriaError(`this scenario has no ${kind} with the id ${value}`);
    return byKind[kind][value];
  };
  const methods: Calls = {
    run: call({ repeat_count: z.int(), dry_run: z.boolean() }, ({ repeat_count: repeat, dry_run: dryRun }) =>
      scenario.runSync({ repeat, dryRun }),
    ),
    findId: call({ kind: z.enum(MEMORY_KINDS), uid: z.string() }, ({ kind, uid }) => {
      const uids = byKind[kind].map((each) => each.uid);
      if (!uids.includes(uid)) throw new ScoriaError(unknownName(kind, uid, uids));
      return uids.indexOf(uid);
    }),
    upload: call(UPLOAD, (upload) => {
      const resource = find(upload.id);
      checkUpload(resource, upload);
      scenario.upload(resource.uid, upload.data).result();
    }),
    // The result is the format, the extents, the bytes, and NumPy's type for them.
    download: call({ id: memoryId }, ({ id }) => {
      const resource = find(id);
      const bytes = bytesOf(scenario.resource(resource.uid).readSync());
      return [resource.format, ...armShape(resource), bytes, encodeUtf8(numpyType(resource))];
    }),
  };
  return new Remote(methods, () => scenario.dispose());
}

/** Arm gives an image the shape `[1, width, height, 1]`, although its bytes are in rows. */
function armShape({ kind, shape }: ResourceSummary): Shape {
  return kind === 'image' ? [1, shape[2], shape[1], 1] : shape;
}

/** A texel of several components is opaque. */
function numpyType({ kind, format }: ResourceSummary): string {
  if (kind === 'buffer') return NPY_TYPES.uint8.descr;
  const { bytes, components } = formatInfo(format);
  return components === 1 ? NPY_TYPES[npyTypeOfFormat(format)].descr : `V${bytes}`;
}

function checkUpload(resource: ResourceSummary, upload: z.output<z.ZodObject<typeof UPLOAD>>): void {
  const { kind, format, levelBytes } = resource;
  const fault = (problem: string): Error => new ScoriaError(`the ${kind} ${quote(resource.uid)} ${problem}`);
  const shapes = [armShape(resource), resource.shape, ...(resource.shape.length === 0 ? [[1]] : [])];
  if (kind !== 'buffer' && !shapes.some((shape) => sameShape(shape, upload.shape)))
    throw fault(`is ${formatShape(shapes[0])}, but the data is ${formatShape(upload.shape)}`);
  if (upload.format !== undefined && upload.format !== format)
    throw fault(`is ${nameOfFormat(format)}, but the data is ${nameOfFormat(upload.format)}`);
  if (upload.mip_levels < 1 || upload.mip_levels > levelBytes.length)
    throw fault(`has ${levelBytes.length} mip level(s), but the data has ${upload.mip_levels}`);
  const wanted = sum(levelBytes.slice(0, upload.mip_levels));
  if (upload.data.length !== wanted) throw fault(`takes ${wanted} bytes, but the data has ${upload.data.length}`);
  const kinds = numpyType(resource).match(/[fiu]/)?.[0] + (upload.element_kind ?? '');
  if (kind === 'tensor' && /^(f[iu]|[iu]f)$/.test(kinds))
    logWarnings('warning', fault(`takes the bits of the array as ${nameOfFormat(format)}`).message);
}
