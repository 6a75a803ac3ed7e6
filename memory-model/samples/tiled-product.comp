#version 450
#define N 4
layout(local_size_x = N, local_size_y = N) in;
layout(binding = 0) readonly buffer A { float a[2 * N * N]; };
layout(binding = 1) readonly buffer B { float b[2 * N * N]; };
layout(binding = 2) buffer C { float c[N * N]; };
shared float tileA[N][N], tileB[N][N];

void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    float sum = 0.0;
    for (uint t = 0u; t < 2u * N; t += N) {
        tileA[y][x] = a[y * 2u * N + t + x];
        tileB[y][x] = b[(t + y) * N + x];
        barrier(); // The tiles are full.
        for (uint k = 0u; k < N; k++)
            sum += tileA[y][k] * tileB[k][x];
        barrier(); // The tiles are free.
    }
    c[y * N + x] = sum;
}
