#version 460
// Moves one awkward struct through every mode. It has no 16- or 64-bit integers for a format to lean on.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 2) in;

struct Item {
    vec3 position;
    bool is_on;
    mat2x3 frame;
    uvec2 tags[2];
};

layout(buffer_reference, scalar) buffer Far { uint head, spare; Item items[2]; };
layout(binding = 0, std140, row_major) uniform Given { float scale; Item items[2]; } given;
layout(binding = 1, std430) buffer Kept { uint count; Item items[]; } kept[2];
layout(binding = 2, std430) readonly buffer Links { Far far; };
layout(push_constant, row_major) uniform Push { layout(offset = 8) uint one; mat2 turn; } push;

shared uint arrivals;
shared Item staged[2];
Item own[2];

void main() {
    // Lavapipe crashes on a uniform buffer's index that is out of range in a lane that is not even running.
    uint i = gl_LocalInvocationIndex & 1, other = push.one ^ i;
    if (i == 0) arrivals = 0;
    barrier();
    own[i] = given.items[other];
    own[i].frame[other] = given.items[i].frame[i] * given.scale;
    staged[i] = own[i];
    atomicAdd(arrivals, 3);
    barrier();
    Item local[2] = staged;
    local[other].position.xy = push.turn[push.one];
    local[other].tags[i][other] = kept[push.one].items.length() + arrivals;
    local[other].is_on = !local[other].is_on;
    kept[push.one].items[i] = local[other];
    kept[0].items[i] = far.items[i];
    far.items[i] = local[i];
    atomicAdd(far.head, arrivals);
    atomicMax(kept[0].count, far.items[i].tags[1].y);
}
