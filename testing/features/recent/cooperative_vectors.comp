// Version: 1.6
#version 460
#extension GL_NV_cooperative_vector : require
layout(binding = 0) buffer Weights { float weights[]; };

void main() {
  coopvecNV<float, 3> features;
  coopVecLoadNV(features, weights, 16 * gl_WorkGroupID.x);
  coopVecStoreNV(max(features, features * 0.5), weights, 0);
}
