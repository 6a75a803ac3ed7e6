#version 460
#extension GL_EXT_control_flow_attributes : require
layout(lines, invocations = 2) in;
layout(points, max_vertices = 4) out;
layout(location = 0, stream = 1, xfb_buffer = 0, xfb_offset = 0, xfb_stride = 4) out float span;
invariant gl_Position;

void main() {
  [[dont_unroll]] for (int end = 0; end < 2; end++) {
    gl_Position = gl_in[end].gl_Position;
    EmitStreamVertex(0);
    span = distance(gl_in[0].gl_Position, gl_in[1].gl_Position);
    EmitStreamVertex(1);
  }
  EndStreamPrimitive(1);
}
