// Takes each vertex's position from a tensor.
#version 460
#extension GL_ARM_tensors : require

layout(binding = 0) uniform readonly tensorARM<int, 2> corners;

void main() {
    int position[2];
    tensorReadARM(corners, uint[](gl_VertexIndex, 0), position);
    gl_Position = vec4(position[0], position[1], 0, 1);
}
