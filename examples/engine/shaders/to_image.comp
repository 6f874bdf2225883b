// Stores the model's output, which is [1, height, width, 3], in an image.
#version 460
#extension GL_ARM_tensors : require

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform tensorARM<float, 4> picture;
layout(binding = 1, rgba8) uniform writeonly image2D display;

void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(at, imageSize(display)))) return;
    float color[3];
    tensorReadARM(picture, uint[](0, at.y, at.x, 0), color);
    imageStore(display, ivec2(at), vec4(color[0], color[1], color[2], 1));
}
