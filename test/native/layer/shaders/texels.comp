// Moves bytes between a buffer and an image, as a game's passes before and after its model do.
#version 460

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba8i) uniform iimage2D picture;
layout(binding = 1) buffer Texels { int texels[]; };
layout(push_constant) uniform Direction { int reads_image; };

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(picture);
    if (any(greaterThanEqual(at, size))) return;
    int index = at.y * size.x + at.x;
    if (reads_image != 0) {
        ivec4 bytes = (imageLoad(picture, at) & 255) << ivec4(0, 8, 16, 24);
        texels[index] = bytes.x | bytes.y | bytes.z | bytes.w;
    } else {
        imageStore(picture, at, (ivec4(texels[index]) << ivec4(24, 16, 8, 0)) >> 24);
    }
}
