// A literal sampler and one that is an argument, integer and float coordinates, a write, and queries.
constant sampler_t texels = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

kernel void images(read_only image2d_t from, sampler_t blend, write_only image2d_t to, global float *out) {
    out[0] = read_imagef(from, texels, (int2)(1, 0)).x;
    out[1] = read_imagef(from, texels, (int2)(2, 0)).x;
    out[2] = read_imagef(from, blend, (float2)(0.5f, 0.5f)).x;
    out[3] = read_imagef(from, (int2)(0, 1)).x;
    out[4] = get_image_width(from) + 10 * (get_image_channel_data_type(from) == CLK_FLOAT);
    out[5] = get_image_channel_order(to) == CLK_RGBA;
    write_imageui(to, (int2)(1, 0), (uint4)(1, 2, 3, 4));
}
