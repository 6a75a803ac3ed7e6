#version 460
// 8- and 16-bit data that may be stored and converted, and nothing else, in each kind of block.
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 4) in;
struct Item { int8_t tag; u8vec3 colour; i16vec2 corner; f16vec2 scale; };
layout(binding = 0) uniform Given { Item given[4]; };
layout(binding = 1) buffer Kept { Item kept[]; };
layout(push_constant) uniform Push { layout(offset = 6) int16_t shift; };

void main() {
  uint i = gl_LocalInvocationIndex;
  kept[i].tag = given[i].tag;
  kept[i].colour = given[i].colour;
  kept[i].corner = i16vec2(ivec2(given[i].corner) + int(shift) + kept.length());
  kept[i].scale = given[i].scale;
}
