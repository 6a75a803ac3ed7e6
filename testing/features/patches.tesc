#version 460
layout(vertices = 3) out;
layout(push_constant) uniform Detail { layout(offset = 8) float level; };
layout(location = 0) in Corner { vec3 normal; } corners[];
layout(location = 0) out vec3 normals[];
layout(location = 1) patch out vec3 mean;

void main() {
  normals[gl_InvocationID] = corners[gl_InvocationID].normal;
  gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
  barrier();
  mean = normalize(normals[0] + normals[1] + normals[2]);
  gl_TessLevelOuter[gl_InvocationID] = level;
}
