#version 460
#extension GL_EXT_debug_printf : require
#extension GL_EXT_null_initializer : require
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_quad : require
layout(local_size_x = 8) in;
layout(constant_id = 0) const int rows = 3;
layout(constant_id = 1) const bool wide = false;
const int cells = wide ? rows * 2 : rows + 1;
layout(binding = 0) buffer Data { float total; uint8_t bytes[4]; float16_t halves[]; };
shared float weights[cells] = {};
shared uint seen = {};
shared mat2 basis = {};

void main() {
  uint id = gl_LocalInvocationIndex, carry;
  uint rank = subgroupBallotExclusiveBitCount(subgroupBallot(uint(bytes[id & 3]) > atomicOr(seen, id)));
  float sum = subgroupClusteredAdd(float(halves[rank]), 4) + subgroupInclusiveMax(weights[id % cells] + basis[1].x);
  bytes[uaddCarry(id, rank, carry) & 3] = uint8_t(carry + halves.length());
  if (subgroupElect()) debugPrintfEXT("sum %f after %f", subgroupQuadSwapDiagonal(sum), atomicAdd(total, sum));
}
