/** A vertex and a fragment shader that draw one triangle over their attachments: compute by other means. */
import { UnsupportedError } from '../../base/errors.js';
import { expectInteger, UsageError } from '../vulkan/errors.js';
import { nameOfFormat } from '../vulkan/format.js';
import {
  AttachmentLoadOp,
  AttachmentStoreOp,
  ColorComponent,
  DynamicState,
  ImageLayout,
  PipelineBindPoint,
  PrimitiveTopology,
} from '../vulkan/generated/constants.js';
import type { VkGraphicsPipelineCreateInfo } from '../vulkan/generated/types.js';
import type { Owned } from '../vulkan/owned.js';
import type { Command, Dispatchable } from './batch.js';
import type { Device } from './device.js';
import type { Image } from './image.js';
import { reflectShader, type ReflectOptions, type ShaderInterface } from '../../spirv/reflection.js';
import { toSpirv, type ShaderCode } from './shader-code.js';
import { ShaderPipeline, type ShaderArguments, type ShaderPipelineOptions } from './shader-pipeline.js';

export interface StageCode extends Omit<ReflectOptions, 'stage'> {
  readonly code: ShaderCode;
}

export interface FragmentProgramOptions extends ShaderPipelineOptions {
  /** It gets three vertices and no vertex buffer. */
  readonly vertex: StageCode;
  readonly fragment: StageCode;
  /** The `VkFormat` of each colour attachment. */
  readonly formats: readonly number[];
}

export interface Draw extends ShaderArguments {
  /** Images of one level, made for `attachment` use. They are cleared to zero first. */
  readonly attachments?: readonly Image[];
  /** Width and height. By default those of the attachments. */
  readonly extent?: readonly [number, number];
}

export class FragmentProgram extends ShaderPipeline implements Dispatchable<Draw> {
  private readonly formats: readonly number[];

  constructor(device: Device, options: FragmentProgramOptions) {
    device.assertLive();
    if (!device.canDraw) throw new UnsupportedError(`${device.name} has no queue that both draws and computes`);
    expectInteger(options.formats.length, 'the number of attachments', 0, device.limits.maxColorAttachments);
    const shaders = (['vertex', 'fragment'] as const).map((stage): ShaderInterface => {
      const target = { ...options[stage], stage };
      return reflectShader(toSpirv(target.code, target), target);
    });
    super(device, shaders, options, ({ cache, stages, ...info }) =>
      device.vk.createGraphicsPipelines(device.handle, cache, [
        { ...info, ...fixedState(options.formats, info.pNext), pStages: stages },
      ]),
    );
    this.formats = options.formats;
  }

  commands(draw: Draw, owner: Owned): Command[] {
    const { vk } = this.device;
    const { attachments = [] } = draw;
    const extent = this.extentOf(draw);
    const { uses, objects, bind } = this.bindArguments(draw, owner);
    const pColorAttachments = attachments.map(({ imageView }) => ({
      imageView,
      imageLayout: ImageLayout.GENERAL,
      loadOp: AttachmentLoadOp.CLEAR,
      storeOp: AttachmentStoreOp.STORE,
    }));
    const record = (commandBuffer: bigint): void => {
      vk.cmdBeginRendering(commandBuffer, { renderArea: { extent }, layerCount: 1, pColorAttachments });
      bind(commandBuffer, PipelineBindPoint.GRAPHICS);
      vk.cmdSetViewport(commandBuffer, 0, [{ ...extent, maxDepth: 1 }]);
      vk.cmdSetScissor(commandBuffer, 0, [{ extent }]);
      vk.cmdDraw(commandBuffer, 3, 1, 0, 0);
      vk.cmdEndRendering(commandBuffer);
    };
    return [
      { uses: [...uses, ...attachments.map((resource) => ({ resource, access: 'write' as const }))], objects, record },
    ];
  }

  private extentOf({ attachments = [], extent }: Draw): { width: number; height: number } {
    if (attachments.map(({ format }) => format).join() !== this.formats.join()) {
      throw new UsageError(`the program draws to [${this.formats.map(nameOfFormat)}], not to [${attachments}]`);
    }
    if (!extent && attachments.length === 0) throw new UsageError('a draw needs attachments or an extent');
    const [width, height] = extent ?? [attachments[0].width, attachments[0].height];
    expectInteger(width, "a draw's width", 1, this.device.limits.maxFramebufferWidth);
    expectInteger(height, "a draw's height", 1, this.device.limits.maxFramebufferHeight);
    for (const image of attachments) {
      if (!image.uses.includes('attachment') || image.levels > 1) {
        throw new UsageError(`the image ${image} must be one level, and made for attachment use`);
      }
      if (image.width < width || image.height < height)
        throw new UsageError(`${width}x${height} does not fit in ${image}`);
    }
    return { width, height };
  }
}

function fixedState(
  formats: readonly number[],
  chain: VkGraphicsPipelineCreateInfo['pNext'],
): VkGraphicsPipelineCreateInfo {
  const colorWriteMask = ColorComponent.R | ColorComponent.G | ColorComponent.B | ColorComponent.A;
  return {
    pNext: { ...chain, VkPipelineRenderingCreateInfo: { pColorAttachmentFormats: formats } },
    pVertexInputState: {},
    pInputAssemblyState: { topology: PrimitiveTopology.TRIANGLE_LIST },
    pViewportState: { viewportCount: 1, scissorCount: 1 },
    pRasterizationState: { lineWidth: 1 },
    pMultisampleState: { rasterizationSamples: 1 },
    pColorBlendState: { pAttachments: formats.map(() => ({ colorWriteMask })) },
    pDynamicState: { pDynamicStates: [DynamicState.VIEWPORT, DynamicState.SCISSOR] },
  };
}
