// Uses replicated composites and no tensor: fills eight integers with 7 and with a push constant.
#version 460
#pragma use_replicated_composites

layout(local_size_x = 1) in;
layout(binding = 0) buffer Values { ivec4 constant, computed; };
layout(push_constant) uniform Parameters { int value; };

void main() {
    constant = ivec4(7);
    computed = ivec4(value);
}
