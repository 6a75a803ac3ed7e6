//! Merges neighbouring loads, and neighbouring stores, into vectors.
//!
//! ```text
//! %a: u32 = load_at offset shared(@s) %at [align(8)]  =>  %both: vec2<u32> = load_at offset shared(@s) %at
//! %b: u32 = load_at offset shared(@s) (iadd %at, 4)       %a = extract %both, 0
//!                                                         %b = extract %both, 1
//! ```
//!
//! A walk over straight-line code gathers accesses into groups whose addresses differ only by a constant. Merged
//! loads move up to the first of them, and merged stores down to the last. So a group is closed at the first
//! instruction that its members could not be moved past. A closed group is sorted by offset, and cut into the longest
//! runs that the policy can do in one access. The number of open groups and their length are both bounded, so the
//! pass is linear.

use tepui_ir::analysis::{AliasAnalysis, MemoryAccess, MemoryLocation, Overlap};
use tepui_ir::{
    Access, Alignment, Builder, Effects, Error, Inst, Module, Op, Progress, Traits, Type, limits,
};

use super::bytes::Bytes;
use super::origin::{Origin, rebuild_device_address};
use super::{AccessRequest, AccessShape, LoadOrStore};

const MOST_OPEN_GROUPS: usize = 16;
const MOST_MEMBERS: usize = 64;

type Policy<'a> = &'a dyn Fn(&Module, &AccessRequest) -> AccessShape;

/// Merges adjacent lowered loads, and adjacent lowered stores, where `policy` has one access for them all.
///
/// The policy is that of [`split_accesses`](crate::split_accesses). Addresses must be one value plus
/// constants, so number values first. Volatile and coherent accesses are left alone.
pub fn merge_accesses(
    module: &mut Module,
    policy: impl Fn(&Module, &AccessRequest) -> AccessShape,
) -> Result<Progress, Error> {
    super::require_addresses(module)?;
    let mut merger = Merger {
        policy: &policy,
        aliases: AliasAnalysis::new(module),
        open: Vec::new(),
        progress: Progress::Unchanged,
    };
    let (mut walk, mut position) = (module.walk(), 0);
    while let Some(view) = walk.next_view(module) {
        position += 1;
        if !merger.open.is_empty() || matches!(view.op(), Op::LoadAt(..) | Op::StoreAt(..)) {
            merger.visit(module, view.inst, position);
        }
    }
    Ok(merger.progress)
}

struct GroupMember {
    inst: Inst,
    location: MemoryLocation,
    position: usize,
    start: i64,
    end: i64,
    scalar: Type,
    alignment: Alignment,
}

impl GroupMember {
    /// Whether it may share a byte with an access from the same origin, whose offset may have wrapped at 32 bits.
    fn may_overlap(&self, start: i64, size: i64) -> bool {
        let distance = i64::from(start.wrapping_sub(self.start) as i32);
        -size < distance && distance < self.end - self.start
    }
}

struct Group {
    origin: Origin,
    is_store: bool,
    /// What the members' accesses have in common, which leaves out their alignment.
    access: Access,
    /// Scalars of 32 bits and more are grouped by width alone. Narrower ones may allow no bitcast.
    class: Type,
    members: Vec<GroupMember>,
}

struct Merger<'a> {
    policy: Policy<'a>,
    aliases: AliasAnalysis,
    open: Vec<Group>,
    progress: Progress,
}

impl Merger<'_> {
    fn visit(&mut self, module: &mut Module, inst: Inst, position: usize) {
        let is_mergeable = |transfer: &LoadOrStore| {
            let types = module.types();
            transfer.access.is_plain()
                && types.bits(transfer.ty) == 8 * types.scalar_size(transfer.ty).unwrap_or(0)
        };
        let aliases = self.aliases;
        let meets = |module: &Module, group: &Group, location: &MemoryLocation| {
            let meets =
                |other: &MemoryLocation| aliases.compare(module, other, location) != Overlap::Disjoint;
            meets(&MemoryLocation::of_site(module, group.origin.site))
                && group.members.iter().any(|member| meets(&member.location))
        };
        let Some((transfer, parts)) =
            LoadOrStore::of(module, inst).filter(is_mergeable).zip(MemoryAccess::of(module, inst))
        else {
            let effects = module.effects(inst);
            if effects == Effects::PURE {
                return;
            }
            // A run never crosses control flow, nor what could end the invocation.
            let ends_all_groups = effects.traits.intersects(Traits::EXIT | Traits::CONVERGENT);
            return self.close_where(module, |module, group| {
                let touched = if group.is_store { effects.reads | effects.writes } else { effects.writes };
                ends_all_groups || meets(module, group, &MemoryLocation::anywhere(touched))
            });
        };
        let ((origin, start), is_store) = (Origin::of(module, &transfer), transfer.stored.is_some());
        let size = i64::from(module.types().packed_size(transfer.ty));
        let end = start.saturating_add(size);
        // A later load that joins an open group would move above this store. So a store closes the groups of loads
        // that read anywhere in its variables, and not only at its address.
        let (location, around) =
            (MemoryLocation::of(module, &parts), MemoryLocation::of_site(module, transfer.site));
        self.close_where(module, |module, group| match group.is_store {
            // It can take no more, and would only be compared with every later access.
            _ if group.members.len() == MOST_MEMBERS => true,
            // Alias analysis does not look into the 32-bit offset of a device address.
            true if group.origin == origin && origin.has_device_base() => {
                group.members.iter().any(|member| member.may_overlap(start, size))
            }
            true => meets(module, group, &location),
            false => is_store && meets(module, group, &around),
        });

        let (scalar, bits) = (module.types().scalar(transfer.ty), module.types().bits(transfer.ty));
        let class = if bits < 32 { scalar } else { module.types_mut().int(bits, false) };
        let access = transfer.access.aligned(Alignment::default());
        let member = GroupMember {
            inst,
            location,
            position,
            start,
            end,
            scalar,
            alignment: transfer.access.alignment,
        };
        let is_own = |group: &&mut Group| {
            (group.origin, group.is_store, group.access, group.class) == (origin, is_store, access, class)
        };
        if let Some(group) = self.open.iter_mut().find(is_own) {
            return group.members.push(member);
        }
        if self.open.len() == MOST_OPEN_GROUPS {
            let oldest = self.open.remove(0);
            self.close(module, oldest);
        }
        self.open.push(Group { origin, is_store, access, class, members: vec![member] });
    }

    fn close_where(&mut self, module: &mut Module, must_close: impl Fn(&Module, &Group) -> bool) {
        let closing: Vec<Group> = self.open.extract_if(.., |group| must_close(module, group)).collect();
        closing.into_iter().for_each(|group| self.close(module, group));
    }

    fn close(&mut self, module: &mut Module, mut group: Group) {
        group.members.sort_by_key(|member| member.start);
        group.members.dedup_by_key(|member| member.start);
        for adjacent in group.members.chunk_by(|a, b| a.end == b.start) {
            let mut rest = adjacent;
            while rest.len() > 1 {
                // The policy's first answer says how long a run is worth trying.
                let mut most = u64::MAX;
                let merged = (2..=rest.len()).rev().find(|&count| {
                    (rest[count - 1].end - rest[0].start) as u64 <= most
                        && self.merge(module, &group, &rest[..count], &mut most)
                });
                rest = &rest[merged.unwrap_or(1)..];
            }
        }
    }

    /// Replaces the run by one access, if the policy has one. Otherwise it may lower `most` to the bytes that the policy offers.
    fn merge(&mut self, module: &mut Module, group: &Group, run: &[GroupMember], most: &mut u64) -> bool {
        let (start, scalar_size) = (run[0].start, module.types().packed_size(group.class));
        let bytes = (run[run.len() - 1].end - start) as u32;
        let alignment = run.iter().fold(Alignment::default(), |best, member| {
            best.best(member.alignment.plus(start - member.start))
        });
        let own = run[0].scalar;
        let is_uniform = run.iter().all(|member| member.scalar == own);
        let (site, is_store, scalar) =
            (group.origin.site, group.is_store, if is_uniform { own } else { group.class });
        let request = AccessRequest { site, mode: module[site].mode, is_store, scalar, bytes, alignment };
        let (shape, lanes) = ((self.policy)(module, &request), bytes / scalar_size);
        let covered = u64::from(shape.lanes) * u64::from(module.types().packed_size(shape.scalar));
        let is_whole =
            module.types().packed_size(shape.scalar) <= alignment.bytes() && covered >= bytes.into();
        if !is_whole || lanes > limits::VECTOR_LANES {
            // A shorter run may be of another type, for which a policy may offer more.
            *most = if is_uniform { covered } else { *most };
            return false;
        }

        let parts: Vec<LoadOrStore> =
            run.iter().filter_map(|member| LoadOrStore::of(module, member.inst)).collect();
        let by_position = run.iter().zip(&parts).map(|(member, part)| (member.position, member, part));
        let anchor =
            if is_store { by_position.max_by_key(|at| at.0) } else { by_position.min_by_key(|at| at.0) };
        let Some((_, anchor, anchor_part)) = anchor else { return false };
        let b = &mut Builder::before(module, anchor.inst);
        let mut operands = if group.origin.has_device_base() && run[0].position <= anchor.position {
            parts[0].address.clone()
        } else {
            rebuild_device_address(b, &parts[0], anchor_part)
                .unwrap_or_else(|| anchor_part.address_at(b, start - anchor.start))
        };
        let ty = b.types_mut().vector(scalar, lanes);
        let access = group.access.aligned(alignment);

        let mut contents = Bytes::default();
        let mut loaded = Vec::new();
        if is_store {
            parts.iter().for_each(|part| {
                part.stored.into_iter().for_each(|value| contents.push(value, b.types().packed_size(part.ty)))
            });
            operands.push(contents.read(b, 0, ty));
            b.inst(Op::StoreAt(site, access), &operands, &[]);
        } else {
            contents.push(b.typed(Op::LoadAt(site, access), &operands, ty), bytes);
            loaded.extend(
                run.iter()
                    .zip(&parts)
                    .map(|(member, part)| contents.read(b, (member.start - start) as u32, part.ty)),
            );
        }
        for (index, member) in run.iter().enumerate() {
            module.replace(member.inst, loaded.get(index).copied().as_slice());
        }

        self.progress = Progress::Changed;
        true
    }
}
