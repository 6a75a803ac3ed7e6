#version 450
// One pass of a stable radix sort within a workgroup: counts two-bit digits with ballots, and scatters.
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 16) in;

const uint DIGITS = 4;
const uint MOST_SUBGROUPS = gl_WorkGroupSize.x;

layout(binding = 0) readonly buffer Unsorted { uint unsorted[]; };
layout(binding = 1) writeonly buffer Sorted { uint sorted[]; };
layout(push_constant) uniform Pass { int first_bit; };

shared uint starts[DIGITS][MOST_SUBGROUPS];

void counts_to_starts() {
    uint total = 0;
    for (uint digit = 0; digit < DIGITS; digit++) {
        for (uint subgroup = 0; subgroup < gl_NumSubgroups; subgroup++) {
            uint count = starts[digit][subgroup];
            starts[digit][subgroup] = total;
            total += count;
        }
    }
}

void main() {
    uint base = gl_WorkGroupID.x * gl_WorkGroupSize.x;
    uint key = unsorted[base + gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID];
    uint mine = bitfieldExtract(key, first_bit, 2);

    uint rank = 0;
    for (uint digit = 0; digit < DIGITS; digit++) {
        uvec4 peers = subgroupBallot(mine == digit);
        if (mine == digit) rank = subgroupBallotExclusiveBitCount(peers);
        if (subgroupElect()) starts[digit][gl_SubgroupID] = subgroupBallotBitCount(peers);
    }
    barrier();
    if (gl_LocalInvocationIndex == 0) counts_to_starts();
    barrier();
    sorted[base + starts[mine][gl_SubgroupID] + rank] = key;
}
