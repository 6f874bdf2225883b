// Typical work on [1, height, width, channels] images, through tensors or, with -DBUFFERS, storage buffers.
// Each invocation makes COUNT channels. WORK is 0 for a sum, 1 for a 3x3 filter and 2 for a 1x1 convolution.
#version 460
#extension GL_ARM_tensors : enable
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(local_size_x = 256) in;
layout(constant_id = 0) const int WORK = 0;
layout(push_constant) uniform Extents { uint height, width, channels; };

#if COUNT == 1
#define VALUES(name) ELEMENT name
#define AT(name, i) name
#else
#define VALUES(name) ELEMENT name[COUNT]
#define AT(name, i) name[i]
#endif
#define EACH(i) for (int i = 0; i < COUNT; i++)

#ifdef BUFFERS
layout(binding = 0) readonly buffer A { ELEMENT a[]; };
layout(binding = 1) readonly buffer B { ELEMENT b[]; };
layout(binding = 2) writeonly buffer Result { ELEMENT result[]; };
#define READ(image, y, x, c, values) EACH(i) AT(values, i) = image[((y) * width + (x)) * channels + (c) + i]
#define READ_PADDED(image, y, x, c, values)                                                                            \
    if ((y) < height && (x) < width) READ(image, y, x, c, values);                                                     \
    else EACH(i) AT(values, i) = ELEMENT(0)
#define WRITE(image, y, x, c, values) EACH(i) image[((y) * width + (x)) * channels + (c) + i] = AT(values, i)
#else
layout(binding = 0) uniform readonly tensorARM<ELEMENT, 4> a;
layout(binding = 1) uniform readonly tensorARM<ELEMENT, 4> b;
layout(binding = 2) uniform writeonly tensorARM<ELEMENT, 4> result;
#define READ(image, y, x, c, values) tensorReadARM(image, uint[](0, y, x, c), values)
#define READ_PADDED READ
#define WRITE(image, y, x, c, values) tensorWriteARM(image, uint[](0, y, x, c), values)
#endif

void main() {
    const uint y = gl_GlobalInvocationID.y, position = gl_GlobalInvocationID.x * COUNT;
    const uint x = position / channels, c = position % channels;
    if (x >= width) return;
    VALUES(sums);
    VALUES(terms);
    READ(b, y, x, c, sums);
    if (WORK == 0) {
        READ(a, y, x, c, terms);
        EACH(i) AT(sums, i) += AT(terms, i);
    } else if (WORK == 1) {
        for (int tap = 0; tap < 9; tap++) {
            READ_PADDED(a, y + tap / 3 - 1, x + tap % 3 - 1, c, terms);
            EACH(i) AT(sums, i) += AT(terms, i);
        }
    } else {
        VALUES(weights);
        for (uint k = 0; k < channels; k += COUNT) {
            READ(a, y, x, k, terms);
            READ(b, 0, k, c, weights);
            EACH(i) AT(sums, i) += AT(terms, i) * AT(weights, i);
        }
    }
    WRITE(result, y, x, c, sums);
}
