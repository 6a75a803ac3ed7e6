//! Finds the members or elements of a block that overlap.
//!
//! Specialization can lengthen an array, but it does not change offsets or strides, so the array may run into
//! what follows it.

use tepui_ir::{Extent, Modes, Module, SideTable, Type, TypeKind};

/// Describes the first overlap in the memory that the module lays out, if there is one.
pub(crate) fn find_overlap(module: &Module) -> Option<String> {
    let types = module.types();
    let addressed = types.iter().filter_map(|ty| types.as_pointer(ty)).filter(|it| it.modes == Modes::GLOBAL);
    let mut pending: Vec<Type> =
        module.variables().map(|(_, data)| data.ty).chain(addressed.map(|it| it.pointee)).collect();
    let (mut is_seen, mut sizes) = (SideTable::<Type, bool>::new(), SideTable::<Type, Option<u64>>::new());
    let mut size = |ty| *sizes[ty].get_or_insert_with(|| types.size(ty).unwrap_or(0));
    while let Some(ty) = pending.pop() {
        if std::mem::replace(&mut is_seen[ty], true) {
            continue;
        }
        if let TypeKind::Array { element, stride: Some(Extent::Fixed(stride)), .. } = types.kind(ty)
            && size(element) > stride.into()
        {
            let (array, bytes) = (types.display(ty), size(element));
            return Some(format!("the elements of {array} overlap, since each takes {bytes} bytes"));
        }
        let members = types.members(ty).iter().zip(0..);
        let mut placed: Vec<(u32, u32, Type)> =
            members.filter_map(|(member, index)| Some((member.offset?.fixed()?, index, member.ty))).collect();
        placed.sort_unstable_by_key(|&(offset, ..)| offset);
        for (&(offset, index, member), &(next_offset, next, _)) in placed.iter().zip(placed.iter().skip(1)) {
            let end = size(member).saturating_add(offset.into());
            if end > next_offset.into() {
                return Some(format!(
                    "member {index} of {} ends at byte {end}, so it overlaps member {next} at offset {next_offset}",
                    types.display(ty)
                ));
            }
        }
        pending.extend(types.element(ty).into_iter().chain(types.members(ty).iter().map(|member| member.ty)));
    }
    None
}
