#version 450
// Shades a metallic-roughness surface under several kinds of light, the first of which casts shadows.
layout(location = 0) in vec3 world_position;
layout(location = 1) in vec3 world_normal;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec4 colour;

const float PI = 3.14159265;
const uint DIRECTIONAL = 0, POINT = 1, SPOT = 2;

struct Light {
    vec3 position;
    uint kind;
    vec3 direction;
    float cone;
    vec3 power;
};

struct Surface {
    vec3 albedo;
    vec3 normal;
    float roughness;
    float metallic;
};

layout(set = 0, binding = 0) uniform Camera { mat4 view_projection; vec3 eye; };
layout(set = 0, binding = 1) uniform Lights { mat4 shadow_matrix; uint light_count; Light lights[16]; };
layout(set = 0, binding = 2) uniform texture2D shadow_map;
layout(set = 0, binding = 3) uniform samplerShadow shadow_sampler;
layout(set = 2, binding = 0) uniform texture2D albedo_map;
layout(set = 2, binding = 1) uniform texture2D material_map;
layout(set = 2, binding = 2) uniform sampler linear;
layout(push_constant) uniform Material { vec4 tint; float alpha_cutoff; float exposure; };

float unshadowed() {
    vec4 clip = shadow_matrix * vec4(world_position, 1);
    vec3 centre = vec3(clip.xy / clip.w * 0.5 + 0.5, clip.z / clip.w);
    vec2 texel = 1.0 / vec2(textureSize(sampler2DShadow(shadow_map, shadow_sampler), 0));
    float sum = 0;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++)
            sum += textureLod(sampler2DShadow(shadow_map, shadow_sampler), centre + vec3(texel * vec2(x, y), 0), 0);
    return sum / 9;
}

vec3 arriving(Light light, out vec3 to_light) {
    vec3 offset = light.position - world_position;
    to_light = normalize(offset);
    float share = 1;
    switch (light.kind) {
    case DIRECTIONAL:
        to_light = -light.direction;
        break;
    case SPOT:
        share = smoothstep(light.cone, 1, dot(-to_light, light.direction)) / dot(offset, offset);
        break;
    case POINT:
        share = 1 / dot(offset, offset);
        break;
    }
    return light.power * share;
}

vec3 reflected(Surface surface, vec3 to_eye, vec3 to_light) {
    vec3 halfway = normalize(to_eye + to_light);
    float lit = max(dot(surface.normal, to_light), 0), seen = max(dot(surface.normal, to_eye), 1e-4);
    float alpha = surface.roughness * surface.roughness, facing = dot(surface.normal, halfway);
    float spread = facing * facing * (alpha * alpha - 1) + 1;
    float distribution = alpha * alpha / (PI * spread * spread);
    float visibility = 0.5 / mix(2 * lit * seen, lit + seen, alpha);
    vec3 head_on = mix(vec3(0.04), surface.albedo, surface.metallic);
    vec3 fresnel = mix(head_on, vec3(1), pow(1 - clamp(dot(to_eye, halfway), 0, 1), 5));
    return lit * ((1 - fresnel) * (1 - surface.metallic) * surface.albedo / PI + distribution * visibility * fresnel);
}

void main() {
    vec4 base = tint * texture(sampler2D(albedo_map, linear), uv);
    vec2 material = texture(sampler2D(material_map, linear), uv).gb;
    if (base.a < alpha_cutoff) discard;

    Surface surface = Surface(base.rgb, normalize(world_normal), max(material.x, 0.05), material.y);
    vec3 to_eye = normalize(eye - world_position), total = vec3(0);
    for (uint i = 0; i < light_count; i++) {
        vec3 to_light;
        vec3 power = arriving(lights[i], to_light);
        if (dot(surface.normal, to_light) <= 0) continue;
        total += power * reflected(surface, to_eye, to_light) * (i == 0 ? unshadowed() : 1);
    }
    colour = vec4(1 - exp(-exposure * total), base.a);
}
