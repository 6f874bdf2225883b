// Copies a tensor of ELEMENT to another, `count` elements at a time, from one row up and `shift` columns left.
#version 460
#extension GL_ARM_tensors : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_bfloat16 : enable
#extension GL_EXT_float_e4m3 : enable
#extension GL_EXT_float_e5m2 : enable
#extension GL_ARM_tensors_bfloat16 : enable
#extension GL_ARM_tensors_float_e4m3 : enable
#extension GL_ARM_tensors_float_e5m2 : enable

layout(local_size_x = 1) in;
layout(constant_id = 0) const int SPECIALIZED_COUNT = 2;
layout(binding = 0) uniform readonly tensorARM<ELEMENT, 2> source;
layout(binding = 1) uniform writeonly tensorARM<ELEMENT, 2> target;
layout(push_constant) uniform Parameters { int count; int shift; };

#define COPY(DECLARATION)                                                                                  \
    {                                                                                                      \
        DECLARATION;                                                                                       \
        tensorReadARM(source, uint[](y - 1, x - shift), value, gl_TensorOperandsOutOfBoundsValueARM, ELEMENT(1)); \
        tensorWriteARM(target, uint[](y, x), value);                                                       \
    }

void main() {
    int x = int(gl_GlobalInvocationID.x) * count, y = int(gl_GlobalInvocationID.y);
    if (count == 1) COPY(ELEMENT value)
    else if (count == 3) COPY(ELEMENT value[3])
    else if (count == 4) COPY(ELEMENT value[4])
    else if (count == 32) COPY(ELEMENT value[32])
    else COPY(ELEMENT value[SPECIALIZED_COUNT])
}
