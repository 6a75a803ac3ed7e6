// Conversions that saturate and round, tests on floats, long vectors, sums that must not be regrouped, and printf.
kernel void numbers(global int *out, float half_odd, float huge, float nan, int negative) {
    out[0] = convert_int_rte(half_odd) * 100 + convert_int_rtp(half_odd) * 10 + convert_int_rtn(-half_odd);
    out[1] = convert_int_sat(huge);
    out[2] = convert_int_sat(-huge);
    out[3] = convert_int_sat(nan) + convert_uchar_sat(-half_odd) + convert_uchar_sat_rtp(half_odd * 102.1f);
    out[4] = convert_char_sat(negative) + convert_ushort_sat(negative) + convert_short_sat((uint)negative);
    out[5] = (int)convert_float_rtp(16777517 + negative) - (int)convert_float_rtn(16777517 + negative);
    out[6] = isfinite(huge) + 2 * isfinite(nan) + 4 * isnormal(half_odd) + 8 * signbit(-huge) + 16 * isunordered(nan, huge);
    out[7] = (half_odd + huge) - huge;
    int16 wide = (int16)((int8)(1, 2, 3, 4, 5, 6, 7, 8), (int8)(negative));
    out[8] = (wide * wide.sfedcba9876543210).s2;
    printf("%s %5.2f|%-4d|%v2hlx%%\n", "is", half_odd, negative, (int2)(10, 255));
}
