// Draws one tensor, and writes its negation to another.
#version 460
#extension GL_ARM_tensors : require

layout(binding = 1) uniform readonly tensorARM<int, 1> source;
layout(binding = 2) uniform writeonly tensorARM<int, 1> negated;
layout(location = 0) out int color;

void main() {
    int value;
    tensorReadARM(source, uint[](uint(gl_FragCoord.x)), value);
    tensorWriteARM(negated, uint[](uint(gl_FragCoord.x)), -value);
    color = value;
}
