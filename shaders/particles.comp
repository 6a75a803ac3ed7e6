#version 450
// One step of an n-body simulation. Each workgroup walks the particles a tile at a time through shared
// memory, and lists those that end up in view.
layout(local_size_x = 64) in;

struct Particle {
    vec3 position;
    float mass;
    vec3 velocity;
    uint age;
};

layout(binding = 0) uniform Scene {
    layout(row_major) mat4 view_projection;
    float gravity;
    float softening;
} scene;
layout(binding = 1) readonly buffer Before { Particle before[]; };
layout(binding = 2) writeonly buffer After { Particle after[]; };
layout(binding = 3) buffer Visible { uint count; uint indices[]; } visible;
layout(push_constant) uniform Step { float dt; };

shared vec4 tile[gl_WorkGroupSize.x];

void main() {
    uint total = before.length();
    uint index = gl_GlobalInvocationID.x;
    Particle self = before[min(index, total - 1)];

    vec3 pull = vec3(0);
    for (uint first = 0; first < total; first += gl_WorkGroupSize.x) {
        uint other = first + gl_LocalInvocationIndex;
        tile[gl_LocalInvocationIndex] = other < total ? vec4(before[other].position, before[other].mass) : vec4(0);
        barrier();
        for (uint i = 0; i < gl_WorkGroupSize.x; i++) {
            vec3 offset = tile[i].xyz - self.position;
            float inverse_distance = inversesqrt(dot(offset, offset) + scene.softening);
            pull += offset * (tile[i].w * inverse_distance * inverse_distance * inverse_distance);
        }
        barrier();
    }
    if (index >= total) return;

    self.velocity += scene.gravity * dt * pull;
    self.position += dt * self.velocity;
    self.age++;
    after[index] = self;

    vec4 clip = scene.view_projection * vec4(self.position, 1);
    if (all(lessThanEqual(abs(clip.xyz), clip.www))) visible.indices[atomicAdd(visible.count, 1)] = index;
}
