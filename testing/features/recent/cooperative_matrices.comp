#version 460
#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint side = 16;
layout(binding = 0) readonly buffer Inputs { float16_t halves[]; };
layout(binding = 1) devicecoherent buffer Outputs { uint done; float sums[]; };
shared uvec4 tile[side * side / 8];

void main() {
  coopmat<float16_t, gl_ScopeSubgroup, side, side, gl_MatrixUseA> a;
  coopmat<float16_t, gl_ScopeSubgroup, side, side, gl_MatrixUseB> b;
  coopmat<float, gl_ScopeSubgroup, side, side, gl_MatrixUseAccumulator> sum =
      coopmat<float, gl_ScopeSubgroup, side, side, gl_MatrixUseAccumulator>(0.0);
  for (uint step = 0; step < done; step++) {
    coopMatLoad(a, halves, step * side, side, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(b, tile, 0, side / 8, gl_CooperativeMatrixLayoutColumnMajor);
    sum = coopMatMulAdd(-a, b * float16_t(2.0), sum);
  }
  for (int i = 0; i < sum.length(); i++) sum[i] = max(sum[i], 0.0);
  coopMatStore(sum, sums, 0, side, gl_CooperativeMatrixLayoutRowMajor);
  atomicStore(done, 0u, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsRelease | gl_SemanticsMakeAvailable);
}
