// Stands in for a swap chain: it puts the finished image where the host can read it.
#version 460

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba8) uniform readonly image2D display;
layout(binding = 1) writeonly buffer Screen { uint pixels[]; };

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(display);
    if (all(lessThan(at, size))) pixels[at.y * size.x + at.x] = packUnorm4x8(imageLoad(display, at));
}
