#version 460
#extension GL_ARB_sparse_texture2 : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_demote_to_helper_invocation : require
layout(binding = 0) uniform texture2D textures[];
layout(binding = 1) uniform sampler plain;
layout(binding = 2) uniform sampler2DShadow shadow;
layout(binding = 3) uniform sampler2DMS samples;
layout(binding = 4, r32ui) coherent uniform uimage2D counters;
layout(binding = 5, rgba8) writeonly uniform image3D volume;
layout(binding = 6) uniform samplerBuffer texels;
layout(binding = 7, input_attachment_index = 1) uniform subpassInput earlier;
layout(binding = 8) uniform sampler2D pages;
precision highp float;
precision highp int;
layout(location = 0) in vec4 place;
layout(location = 1) flat in int which;
layout(location = 2, component = 2) centroid noperspective in mediump vec2 detail;
layout(location = 0, index = 0) out vec4 color;

vec4 tap(texture2D image, vec2 at) { return textureGrad(sampler2D(image, plain), at, dFdxFine(at), dFdy(at)); }

void main() {
  color = texture(nonuniformEXT(sampler2D(textures[which], plain)), place.xy, 0.5) + tap(textures[0], detail);
  color.x += textureProj(shadow, place) + textureGather(shadow, place.xy, place.z).y;
  color += texelFetch(samples, ivec2(place), gl_SampleID) + texelFetch(texels, which) + subpassLoad(earlier);
  color += textureGatherOffsets(pages, place.xy, ivec2[](ivec2(0), ivec2(1), ivec2(2), ivec2(3)), 1);
  color.xy += textureQueryLod(pages, detail) * vec2(textureSize(pages, textureQueryLevels(pages) - 1));
  color += interpolateAtOffset(place, vec2(0.25)) * textureSamples(samples);
  vec4 texel;
  if (!sparseTexelsResidentARB(sparseTextureLodARB(pages, place.xy, 2.0, texel))) demote;
  if (texel.a < fwidth(place.w)) discard;
  if (!helperInvocationEXT()) imageStore(volume, ivec3(imageAtomicAdd(counters, imageSize(counters) / 2, 1)), texel);
  gl_FragDepth = modf(color.z, color.w);
}
