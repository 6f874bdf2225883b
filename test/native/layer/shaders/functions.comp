// Passes tensors, elements of arrays and whole arrays through functions. Each invocation picks its own element.
#version 460
#extension GL_ARM_tensors : require
#extension GL_EXT_nonuniform_qualifier : require

layout(local_size_x = 8) in;
layout(binding = 0) uniform tensorARM<int, 1> single;
layout(binding = 1) uniform tensorARM<int, 1> target;
layout(binding = 2) uniform tensorARM<int, 1> first[3];
layout(binding = 3) uniform tensorARM<int, 1> second[3];
layout(push_constant) uniform Parameters { int chosen; };

int at(tensorARM<int, 1> tensor, uint position) {
    int value;
    tensorReadARM(tensor, uint[](position), value);
    return value;
}

int last(tensorARM<int, 1> tensor) { return at(tensor, tensorSizeARM(tensor, 0) - 1); }

int sum(tensorARM<int, 1> tensors[3], uint position) {
    int total = 0;
    for (int i = 0; i < 3; i++) total += at(tensors[i], position);
    return total;
}

int unused(tensorARM<int, 1> tensor) { return at(tensor, 0); }

void main() {
    uint x = gl_GlobalInvocationID.x;
    int terms = last(single) + at(first[chosen], x) + 2 * at(second[nonuniformEXT(x % 3)], x);
    tensorWriteARM(target, uint[](x), terms + 3 * sum(first, x) + 5 * sum(second, x));
}
