#version 460
// Indexes every kind of memory by whatever the push constants hold. Indices of 0 and 1 are in range.
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;

struct Item { vec3 position; uint tags[3]; };

layout(push_constant) uniform Push { int at[16]; uint table[3]; };
layout(binding = 0) uniform Given { mat3 frames[2]; };
layout(binding = 1) buffer Items { uint counts[2]; Item items[]; } lists[2];
layout(binding = 2) buffer Out { uint sum; u8vec2 pairs[]; };

shared uint tile[2][3];
uint own[5];

void main() {
    tile = uint[2][3](uint[3](1, 2, 3), uint[3](4, 5, 6));
    own = uint[5](7, 8, 9, 10, 11);
    uvec3 local[2] = uvec3[2](uvec3(12), uvec3(13, 14, 15));
    tile[at[0]][at[1]] += table[at[2]];
    own[int8_t(at[3])] += uint(frames[at[4]][at[5]][at[6]]);
    local[at[7]][at[8]] += atomicAdd(lists[at[9]].counts[at[10]], tile[1][1]);
    Item item = lists[at[9]].items[at[11]];
    item.tags[at[12]] = own[1] + (local[1] * 2)[at[13]];
    lists[1].items[at[14]] = item;
    pairs[at[15]] = u8vec2(atomicOr(lists[0].items[at[15]].tags[at[0]], 1));
    sum = item.tags[1];
}
