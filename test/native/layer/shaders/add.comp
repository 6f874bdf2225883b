// target = source + addend, over eight integers.
#version 460
#extension GL_ARM_tensors : require

layout(local_size_x = 8) in;
layout(binding = 0) uniform tensorARM<int, 1> source;
layout(binding = 1) uniform tensorARM<int, 1> target;
layout(push_constant) uniform Parameters { int addend; };

void main() {
    int value;
    tensorReadARM(source, uint[](gl_GlobalInvocationID.x), value);
    tensorWriteARM(target, uint[](gl_GlobalInvocationID.x), value + addend);
}
