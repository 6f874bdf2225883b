// Samples the scene into the model's input, which is [1, height, width, 3].
#version 460
#extension GL_ARM_tensors : require

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D scene;
layout(binding = 1) uniform tensorARM<float, 4> picture;

void main() {
    uvec2 at = gl_GlobalInvocationID.xy, size = uvec2(tensorSizeARM(picture, 2), tensorSizeARM(picture, 1));
    if (any(greaterThanEqual(at, size))) return;
    vec3 color = textureLod(scene, (at + 0.5) / size, 0).rgb;
    tensorWriteARM(picture, uint[](0, at.y, at.x, 0), float[](color.r, color.g, color.b));
}
