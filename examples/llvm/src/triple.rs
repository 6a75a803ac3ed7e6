//! The three machines, and the LLVM text that differs between them.

use std::str::FromStr;

/// A machine to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triple {
    /// AMD's RDNA 3, in waves of 32.
    Amdgcn,
    /// NVIDIA's GPUs, from Turing on.
    Nvptx64,
    /// This computer, with a thread for each invocation.
    Host,
}

impl Triple {
    /// The invocations in a subgroup.
    pub fn subgroup_size(self) -> u32 {
        if self == Self::Host { 1 } else { 32 }
    }

    pub(crate) fn dialect(self) -> &'static Dialect {
        match self {
            Self::Amdgcn => &AMDGCN,
            Self::Nvptx64 => &NVPTX64,
            Self::Host => &HOST,
        }
    }
}

impl FromStr for Triple {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "amdgcn" => Ok(Self::Amdgcn),
            "nvptx64" => Ok(Self::Nvptx64),
            "host" => Ok(Self::Host),
            _ => Err(format!("`{name}` is no triple; there are amdgcn, nvptx64 and host")),
        }
    }
}

/// How one machine's LLVM IR says things. The selector fills in `$AXIS` and `$INVOCATIONS`.
pub(crate) struct Dialect {
    /// What tells LLVM's tools which processor to compile for.
    pub(crate) processor: &'static str,
    /// The start of the module. It defines `#0`, the attributes of the function.
    pub(crate) header: &'static str,
    pub(crate) calling_convention: &'static str,
    /// The parameters that follow those that every triple has.
    pub(crate) more_parameters: &'static str,

    /// The types of pointers to buffers, to what no shader writes, to shared memory and to scratch memory.
    pub(crate) global: &'static str,
    pub(crate) constant: &'static str,
    pub(crate) shared: &'static str,
    pub(crate) scratch: &'static str,

    /// Instructions that give one axis of the invocation's id in its workgroup, and of the workgroup's id.
    pub(crate) local_id: &'static str,
    pub(crate) group_id: &'static str,
    /// The instruction that waits for the whole workgroup.
    pub(crate) barrier: &'static str,
    /// A fence, and an atomic's scope, for each of the workgroup, the device and the system.
    pub(crate) fences: [&'static str; 3],
    pub(crate) scopes: [&'static str; 3],
    /// The intrinsics for `exp2`, `log2`, `sin` and `cos` of a `float`.
    pub(crate) transcendentals: [&'static str; 4],
}

const AMDGCN: Dialect = Dialect {
    processor: "-mcpu=gfx1100",
    header: r#"target triple = "amdgcn-amd-amdhsa"
attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "amdgpu-flat-work-group-size"="$INVOCATIONS,$INVOCATIONS" }"#,
    calling_convention: "amdgpu_kernel",
    more_parameters: "",
    global: "ptr addrspace(1)",
    constant: "ptr addrspace(4)",
    shared: "ptr addrspace(3)",
    scratch: "ptr addrspace(5)",
    local_id: "call i32 @llvm.amdgcn.workitem.id.$AXIS()",
    group_id: "call i32 @llvm.amdgcn.workgroup.id.$AXIS()",
    barrier: "call void @llvm.amdgcn.s.barrier()",
    fences: [
        r#"fence syncscope("workgroup") acq_rel"#,
        r#"fence syncscope("agent") acq_rel"#,
        "fence acq_rel",
    ],
    scopes: [r#"syncscope("workgroup") "#, r#"syncscope("agent") "#, ""],
    transcendentals: ["llvm.exp2.f32", "llvm.log2.f32", "llvm.sin.f32", "llvm.cos.f32"],
};

const NVPTX64: Dialect = Dialect {
    processor: "-mcpu=sm_75",
    header: r#"target triple = "nvptx64-nvidia-cuda"
attributes #0 = { convergent nounwind }
!nvvm.annotations = !{!0}
!0 = !{ptr @shader, !"maxntidx", i32 $INVOCATIONS}"#,
    calling_convention: "ptx_kernel",
    more_parameters: "",
    global: "ptr addrspace(1)",
    constant: "ptr addrspace(1)",
    shared: "ptr addrspace(3)",
    scratch: "ptr",
    local_id: "call i32 @llvm.nvvm.read.ptx.sreg.tid.$AXIS()",
    group_id: "call i32 @llvm.nvvm.read.ptx.sreg.ctaid.$AXIS()",
    barrier: "call void @llvm.nvvm.barrier.sync(i32 0)",
    fences: [
        "call void @llvm.nvvm.membar.cta()",
        "call void @llvm.nvvm.membar.gl()",
        "call void @llvm.nvvm.membar.sys()",
    ],
    scopes: [r#"syncscope("block") "#, r#"syncscope("device") "#, ""],
    transcendentals: [
        "llvm.nvvm.ex2.approx.f",
        "llvm.nvvm.lg2.approx.f",
        "llvm.nvvm.sin.approx.f",
        "llvm.nvvm.cos.approx.f",
    ],
};

/// What a GPU has in hardware is passed in by `run/host.rs`.
const HOST: Dialect = Dialect {
    processor: "-march=native",
    header: "attributes #0 = { nounwind }",
    calling_convention: "ccc",
    more_parameters: ", i32 %group.x, i32 %group.y, i32 %group.z, i32 %local.x, i32 %local.y, i32 %local.z, \
                      ptr %shared_memory, ptr %wait, ptr %barrier",
    global: "ptr",
    constant: "ptr",
    shared: "ptr",
    scratch: "ptr",
    local_id: "freeze i32 %local.$AXIS",
    group_id: "freeze i32 %group.$AXIS",
    barrier: "call void %wait(ptr %barrier)",
    fences: ["fence acq_rel"; 3],
    scopes: [""; 3],
    transcendentals: AMDGCN.transcendentals,
};
