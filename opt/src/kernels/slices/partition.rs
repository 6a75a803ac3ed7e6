//! Cuts a local into slices, and gives each a type.
//!
//! ```text
//! bytes     0   2   4       8       12      16
//! stores    [u16]           [  f32  ]
//! loads             [  u32  ]
//! a copy    [                               ]
//! slices    [u16][u16][ u32 ][  f32  ][ u32 ]
//! ```
//!
//! No slice may cross the edge of a store or a copy. Within that rule, slices are claimed by the types of the stores,
//! then of the loads, and then of the local's own members, so that most accesses need no conversion. What is left,
//! such as padding that a copy carries, is covered by integers.

use tepui_ir::{CLayouts, Module, Type, Types};

use super::bytes::{for_each_primitive, is_data};
use super::uses::{Local, UseKind};

/// The most slices that one sized copy is split into. A longer copy is cheaper as it is.
const MAX_SLICES_PER_COPY: usize = 32;
/// The same for a local that is only copied in and out, as in a swap. No load of it would be saved.
const MAX_SLICES_FOR_STAGING: usize = 4;

/// The bytes from `start` up to `end`, which are held as one number, vector or pointer.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) ty: Type,
}

/// The slices that cover all of a local that is accessed, in order. `None` if it is better left in memory.
pub(super) fn partition(module: &mut Module, local: &Local) -> Option<Vec<Slice>> {
    let declared = module[local.variable].ty;
    let size = local.uses.iter().map(|it| it.end).max().unwrap_or(0);
    // An access past the end is left for the interpreter to report.
    if size > CLayouts::default().of(module.types(), declared).ok()?.size
        || !is_data(module.types(), declared)
    {
        return None;
    }
    let integers = [32, 16, 8].map(|bits| module.types_mut().int(bits, false));
    let types = module.types();
    let (is_free, is_edge) = (vec![false; size as usize], vec![false; size as usize + 1]);
    let mut partition = Partition { types, is_free, is_edge, slices: Vec::new() };
    for access in &local.uses {
        let (start, end) = (access.start as usize, access.end as usize);
        partition.is_free[start..end].fill(true);
        if !matches!(access.kind, UseKind::Load(_)) {
            (partition.is_edge[start], partition.is_edge[end]) = (true, true);
        }
    }

    for access in &local.uses {
        if let UseKind::Store(ty) = access.kind {
            partition.claim_parts(access.start, ty, |_| true);
        }
    }
    for access in &local.uses {
        if let UseKind::Load(ty) = access.kind {
            partition.claim_parts(access.start, ty, |_| true);
        }
    }
    // A kernel may declare halves that it is not allowed to load.
    partition.claim_parts(0, declared, |ty| !types.is_float(ty) || types.bits(ty) >= 32);
    for ty in integers {
        for start in (0..size).step_by(types.packed_size(ty) as usize) {
            partition.claim(start, ty);
        }
    }

    let mut slices = partition.slices;
    slices.sort_unstable_by_key(|slice| slice.start);
    let before = |offset| slices.partition_point(|slice| slice.start < offset);
    let most = if local.is_staging { MAX_SLICES_FOR_STAGING } else { MAX_SLICES_PER_COPY };
    let mut copies = local.uses.iter().filter(|it| it.kind == UseKind::Copy);
    copies.all(|copy| before(copy.end) - before(copy.start) <= most).then_some(slices)
}

struct Partition<'m> {
    types: &'m Types,
    /// For each byte, whether it is accessed and in no slice yet.
    is_free: Vec<bool>,
    /// For each offset, whether a store or a copy starts or ends there.
    is_edge: Vec<bool>,
    slices: Vec<Slice>,
}

impl Partition<'_> {
    /// Claims each number, vector and pointer in a `ty` that is `wanted`. Of a vector that does not fit, it claims lanes.
    fn claim_parts(&mut self, start: u32, ty: Type, wanted: impl Fn(Type) -> bool) {
        let (types, end) = (self.types, self.is_free.len() as u32);
        for_each_primitive(types, ty, start, end, &mut |start, ty| {
            if wanted(ty) && !self.claim(start, ty) && types.is_vector(ty) {
                let lane = types.scalar(ty);
                for index in 0..types.lanes(ty) {
                    self.claim(start + index * types.packed_size(lane), lane);
                }
            }
        });
    }

    /// Makes a slice, if its bytes are free and it crosses no edge. Returns whether it did.
    fn claim(&mut self, start: u32, ty: Type) -> bool {
        let end = start + self.types.packed_size(ty);
        let bytes = start as usize..end as usize;
        let fits = self.is_free.get(bytes.clone()).is_some_and(|bytes| !bytes.contains(&false))
            && !self.is_edge[bytes.start + 1..bytes.end].contains(&true);
        if fits {
            self.is_free[bytes].fill(false);
            self.slices.push(Slice { start, end, ty });
        }
        fits
    }
}
