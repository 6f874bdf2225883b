/** A GLSL kernel with a specialization constant and push constants, which writes an image. */
import { Device, Format } from 'scoria/compute';
import { savePicture } from './picture.js';

const [WIDTH, HEIGHT] = [480, 320];

const glsl = `#version 450
  layout(local_size_x = 16, local_size_y = 16) in;
  layout(constant_id = 0) const int steps = 32;
  layout(push_constant) uniform View { vec2 centre; float pixelSize; };
  layout(binding = 0, rgba8) writeonly uniform image2D picture;

  void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, imageSize(picture)))) return;
    vec2 c = centre + pixelSize * vec2(pixel - imageSize(picture) / 2);
    vec2 z = vec2(0);
    int n = 0;
    for (; n < steps && dot(z, z) <= 4; n++) z = vec2(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    vec3 colour = 0.6 + 0.4 * cos(0.2 * n + vec3(3, 3.6, 4.2));
    imageStore(picture, pixel, vec4(n == steps ? vec3(0) : colour, 1));
  }`;

using device = Device.open();
const picture = device.image({ width: WIDTH, height: HEIGHT, format: Format.R8G8B8A8_UNORM });
const program = device.program({ glsl }, { specialization: { steps: 200 } });
const params = { centre: [-0.6, 0], pixelSize: 1 / 128 };
await program.run({ threads: [WIDTH, HEIGHT], bindings: { picture }, params });
console.log(`Wrote ${savePicture('mandelbrot.png', WIDTH, HEIGHT, await picture.read())}`);
