#version 450
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model

layout(local_size_x = 2) in;
layout(binding = 0) buffer Lock { uint lock; };
layout(binding = 1) workgroupcoherent buffer Data { uint count; };

#define ACQUIRE gl_StorageSemanticsBuffer, gl_SemanticsAcquire
#define RELEASE gl_StorageSemanticsBuffer, gl_SemanticsRelease
#define RELAXED 0, 0

void main() {
    while (atomicCompSwap(lock, 0u, 1u, gl_ScopeWorkgroup, ACQUIRE, RELAXED) != 0u) {}
    uint seen = count;
    count = seen + 1u;
    atomicStore(lock, 0u, gl_ScopeWorkgroup, RELEASE);
}
