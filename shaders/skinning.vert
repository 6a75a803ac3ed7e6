#version 450
// Blends four joints for each vertex of an instanced mesh.
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 3) in uvec4 joints;
layout(location = 4) in vec4 weights;

layout(location = 0) out vec3 world_position;
layout(location = 1) out vec3 world_normal;
layout(location = 2) out vec2 surface_uv;

struct Instance {
    mat4 model;
    vec4 uv_transform;
    uint first_joint;
};

layout(set = 0, binding = 0) uniform Camera { mat4 view_projection; vec3 eye; };
layout(set = 1, binding = 0) readonly buffer Instances { Instance instances[]; };
layout(set = 1, binding = 1, row_major) readonly buffer Poses { mat4x3 poses[]; };

void main() {
    Instance instance = instances[gl_InstanceIndex];
    mat4x3 skin = mat4x3(0);
    for (int i = 0; i < 4; i++) skin += weights[i] * poses[instance.first_joint + joints[i]];

    vec4 world = instance.model * vec4(skin * vec4(position, 1), 1);
    world_position = world.xyz;
    world_normal = normalize(mat3(instance.model) * (mat3(skin) * normal));
    surface_uv = uv * instance.uv_transform.xy + instance.uv_transform.zw;
    gl_Position = view_projection * world;
}
