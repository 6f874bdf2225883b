/** An application that has its own Vulkan device lends it, and records a model into its own command buffer. */
import { Device, Session, Workload } from 'scoria';
import { vulkan } from 'scoria/compute';
import { convertModel } from 'scoria/convert';
import { GraphBuilder } from 'scoria/graph';

// This stands for the application: raw handles, and raw commands.
using application = Device.open();
const { vk, handles } = application;
const commandPool = vk.createCommandPool(handles.device, { queueFamilyIndex: handles.queueFamilyIndex });
const [commandBuffer] = vk.allocateCommandBuffers(handles.device, { commandPool, commandBufferCount: 1 });

const g = new GraphBuilder();
const x = g.input('f32', [4], 'x');
const workload = Workload.fromVgf(convertModel(g.build(g.mul(x, x))));

using device = Device.wrap(handles);
const session = new Session(device, workload);
const bindings = session.allocate();
await bindings.tensor('x').write(Float32Array.of(1, 2, 3, 4));

const { Access2, PipelineStage2 } = vulkan;
const everything = {
  srcStageMask: PipelineStage2.ALL_COMMANDS,
  srcAccessMask: Access2.MEMORY_WRITE,
  dstStageMask: PipelineStage2.ALL_COMMANDS | PipelineStage2.HOST,
  dstAccessMask: Access2.MEMORY_READ | Access2.MEMORY_WRITE,
};
vk.beginCommandBuffer(commandBuffer, {});
vk.cmdPipelineBarrier2(commandBuffer, { pMemoryBarriers: [everything] });
session.prepare(bindings).recordInto(commandBuffer);
vk.cmdPipelineBarrier2(commandBuffer, { pMemoryBarriers: [everything] });
vk.endCommandBuffer(commandBuffer);

// Submitting and waiting are the application's.
vk.queueSubmit2(handles.queue, [{ pCommandBufferInfos: [{ commandBuffer }] }], 0n);
vk.queueWaitIdle(handles.queue);
vk.destroyCommandPool(handles.device, commandPool);

const squares = await bindings.tensor(workload.outputs[0]).read();
console.log([...new Float32Array(squares.buffer)].join(' '));
