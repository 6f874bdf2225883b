// Stands in for the engine's renderer: two ramps, and a bar that moves with the frame's number.
#version 460

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer Clock { uint frame; };
layout(binding = 1, rgba8) uniform writeonly image2D scene;

void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(at, imageSize(scene)))) return;
    uint bar = (at.x + frame) % 64 < 8 ? 160 : 96;
    imageStore(scene, ivec2(at), vec4(at % 256, bar, 255) / 255);
}
