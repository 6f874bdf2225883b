// target = source + 1000, over 32 rows of 2 integers.
#version 460
#extension GL_ARM_tensors : require

layout(local_size_x = 2, local_size_y = 32) in;
layout(binding = 0) uniform tensorARM<int, 2> source;
layout(binding = 1) uniform tensorARM<int, 2> target;

void main() {
    uint[2] at = uint[](gl_LocalInvocationID.y, gl_LocalInvocationID.x);
    int value;
    tensorReadARM(source, at, value);
    tensorWriteARM(target, at, value + 1000);
}
