// What a compute shader lacks, in two groups of five: every kind of argument, pointers whose memory is chosen at run time,
// packed and sub-word accesses, work-group functions and a directed rounding.
typedef struct __attribute__((packed)) { char tag; int value; } Packed;
typedef struct { char tag; short3 v; long last; } Padded;

constant short odd[] = {1, 3, 5, 7, 9};
constant short *constant tables[] = {odd, 0};

__attribute__((noinline)) int exchange(int *place, int value) {
    int old = *place;
    *place = value;
    return old;
}

kernel void portable(global int *out, uchar small, local uchar *bytes, Padded padded, constant short *given,
                     global Packed *packed, local int *tile, int3 triple) {
    local int fixed[5];
    int i = get_local_id(0), own = 300 + i;
    event_t copied = async_work_group_strided_copy(tile, out + 90, 5, 2, 0);
    wait_group_events(1, &copied);
    out += 9 * get_global_id(0);
    bytes[i] = small + i;
    fixed[i] = 200 + i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = bytes[4 - i] + 1000 * tile[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    int *anywhere[] = {&out[1], &fixed[i], &own, &tile[i], &own};
    out[2] = exchange(anywhere[i], 7) + own + fixed[i];
    out[3] = (to_global(anywhere[i]) != 0) + 2 * (to_local(anywhere[i]) != 0) + 4 * (to_private(anywhere[i]) != 0);
    out[4] = (tables[i & 1] ? tables[i & 1] : given)[i] + padded.v[i % 3] + padded.last + triple.z;
    out[5] = packed[get_global_id(0)].value++;
    out[6] = work_group_scan_exclusive_add(i + 1) + 100 * work_group_reduce_max(i) + 1000 * work_group_scan_inclusive_min(9 - i);
    out[7] = work_group_broadcast(own, 4) + 10 * work_group_all(i < 4) + 100 * work_group_any(i == 4) + get_global_size(0) * 1000;
    out[8] = convert_float_rtp(16777217 + 2 * i);
}
