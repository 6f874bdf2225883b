// Reverses the axes of a rank-6 tensor with non-temporal accesses, and reports its extents.
#version 460
#extension GL_ARM_tensors : require

layout(local_size_x = 1) in;
layout(binding = 0) uniform tensorARM<int, 6> source;
layout(binding = 1) uniform tensorARM<int, 6> target;
layout(binding = 2) uniform tensorARM<uint, 1> extents;

void main() {
    uint size[6] = uint[](tensorSizeARM(source, 0), tensorSizeARM(source, 1), tensorSizeARM(source, 2),
                          tensorSizeARM(source, 3), tensorSizeARM(source, 4), tensorSizeARM(source, 5));
    uint from[6], to[6], rest = gl_GlobalInvocationID.x;
    for (int axis = 5; axis >= 0; rest /= size[axis--]) to[5 - axis] = from[axis] = rest % size[axis];
    int value;
    tensorReadARM(source, from, value, gl_TensorOperandsNonTemporalARM);
    tensorWriteARM(target, to, value, gl_TensorOperandsNonTemporalARM);
    if (gl_GlobalInvocationID.x == 0) tensorWriteARM(extents, uint[](0), size);
}
