// Version: 1.6
#version 460
#extension GL_EXT_descriptor_heap : require
#extension GL_EXT_nonuniform_qualifier : require
layout(descriptor_heap) uniform texture2D textures[];
layout(descriptor_heap) uniform sampler samplers[];
layout(descriptor_heap) uniform Material { vec4 tint; uint image; } materials[];
layout(push_constant) uniform Draw { uint material; };
layout(location = 0) in vec2 place;
layout(location = 0) out vec4 color;

void main() {
  color = materials[material].tint * texture(sampler2D(textures[materials[material].image], samplers[1]), place);
}
