/** A custom kernel fills a model's input tensor, and one batch runs both. The barrier between them is automatic. */
import { loadModel } from 'scoria';
import { Device } from 'scoria/compute';
import { GraphBuilder } from 'scoria/graph';

const g = new GraphBuilder();
const graph = g.build(g.reduce('REDUCE_SUM', g.input('f32', [4, 8], 'table'), 1));

const glsl = `#version 460
  #extension GL_ARM_tensors : require
  layout(local_size_x = 8, local_size_y = 4) in;
  layout(push_constant) uniform Params { float scale; };
  layout(binding = 0) writeonly uniform tensorARM<float, 2> table;

  void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    tensorWriteARM(table, uint[](at.y, at.x), scale * (at.y + 1) * (at.x + 1));
  }`;

using device = Device.open();
const session = loadModel(graph, { device }).session();
const bindings = session.allocate();

await device
  .batch()
  .dispatch(device.program({ glsl }), { groups: 1, bindings: [bindings.tensor('table')], params: { scale: 0.5 } })
  .dispatch(session, bindings)
  .run();

const sums = await bindings.tensor(session.workload.outputs[0]).readValues();
console.log(sums.join(' '));
