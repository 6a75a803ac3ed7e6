// Built with 32-bit pointers: a struct by value, a packed one, a list, generic pointers, and constants that hold pointers.
typedef struct { char tag; int3 v; short last; } Padded;
typedef struct __attribute__((packed)) { char tag; int value; } Packed;
typedef struct Node { struct Node *next; int value; } Node;

constant int primes[] = {2, 3, 5, 7};
constant int squares[] = {1, 4, 9};
constant int *constant tables[] = {primes, squares};

int bumped(Padded copy) { return ++copy.last; }

kernel void pointers(global int *out, Padded padded, global Packed *packed, int one, global int *none) {
    local int shared;
    int own = 30;
    shared = 20;
    out[0] = bumped(padded) + padded.last + padded.v.z + sizeof(Padded);
    out[1] = packed[one].value;
    out[2] = tables[one - 1][3] * 10 + tables[one][2];
    int *anywhere[] = {out, &shared, &own};
    out[3] = *anywhere[one] + *anywhere[2 * one] + (to_local(anywhere[one]) != 0) + (to_global(anywhere[one]) != 0);
    Node second = {0, 4}, first = {&second, 5};
    for (Node *node = &first; node; node = node->next) out[4] += node->value;
    out[5] = *(private int *)((size_t)&own + one - 1) + (none == 0) + (&out[5] - out) + 100 * sizeof(out);
}
