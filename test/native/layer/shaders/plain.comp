// Uses no ML extension: adds a push constant to eight integers of a storage buffer.
#version 460

layout(local_size_x = 8) in;
layout(binding = 0) buffer Values { int values[]; };
layout(push_constant) uniform Parameters { int addend; };

void main() { values[gl_GlobalInvocationID.x] += addend; }
