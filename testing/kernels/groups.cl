// Work-item built-ins, work-group and subgroup functions, an asynchronous copy and atomics, in two groups of four.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable

global uint calls = 100;

kernel void groups(global const uint *in, global uint *out, local uint *tile, volatile global atomic_uint *total) {
    event_t copied = async_work_group_copy(tile, in + 4 * get_group_id(0), 4, 0);
    wait_group_events(1, &copied);
    uint own = tile[get_local_id(0)];
    out += 5 * get_global_linear_id();
    out[0] = get_global_id(0) * 100 + get_global_size(0) * 10 + get_work_dim();
    out[1] = work_group_scan_exclusive_add(own);
    out[2] = work_group_broadcast(own, 2) + 100 * work_group_any(own == 7);
    out[3] = sub_group_reduce_max(own);
    atomic_inc(&calls);
    out[4] = calls > 100;
    atomic_fetch_add(total, own);
}
