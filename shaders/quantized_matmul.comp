#version 450
// Multiplies a matrix of 4-bit weights by a matrix of floats, in square tiles of a specialized size.
layout(local_size_x_id = 0, local_size_y_id = 1) in;
layout(constant_id = 2) const uint DEPTH = 8;
layout(constant_id = 3) const bool RELU = false;

const uint WEIGHTS_PER_BLOCK = 32;

// A weight is `scale * (nibble - 8)`.
struct Block {
    float scale;
    uint nibbles[WEIGHTS_PER_BLOCK / 8];
};

layout(binding = 0) readonly buffer Weights { Block blocks[]; };
layout(binding = 1) readonly buffer Inputs { float inputs[]; };
layout(binding = 2) writeonly buffer Outputs { float outputs[]; };
layout(push_constant) uniform Shape { uint rows; uint columns; uint inner; };

shared float weight_tile[gl_WorkGroupSize.y * DEPTH];
shared float input_tile[gl_WorkGroupSize.x * DEPTH];

float weight_at(uint row, uint k) {
    if (row >= rows || k >= inner) return 0;
    uint at = row * inner + k;
    Block block = blocks[at / WEIGHTS_PER_BLOCK];
    uint place = at % WEIGHTS_PER_BLOCK;
    return block.scale * (float(bitfieldExtract(block.nibbles[place / 8], int(place % 8 * 4), 4)) - 8);
}

float input_at(uint k, uint column) {
    return k < inner && column < columns ? inputs[k * columns + column] : 0;
}

void main() {
    uvec2 local = gl_LocalInvocationID.xy, global = gl_GlobalInvocationID.xy;
    float sum = 0;
    for (uint first = 0; first < inner; first += DEPTH) {
        for (uint k = local.x; k < DEPTH; k += gl_WorkGroupSize.x)
            weight_tile[local.y * DEPTH + k] = weight_at(global.y, first + k);
        for (uint k = local.y; k < DEPTH; k += gl_WorkGroupSize.y)
            input_tile[local.x * DEPTH + k] = input_at(first + k, global.x);
        barrier();
        for (uint k = 0; k < DEPTH; k++) sum += weight_tile[local.y * DEPTH + k] * input_tile[local.x * DEPTH + k];
        barrier();
    }
    if (global.y < rows && global.x < columns) outputs[global.y * columns + global.x] = RELU ? max(sum, 0) : sum;
}
