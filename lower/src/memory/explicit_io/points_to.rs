//! A points-to analysis: finds the variables that an access through an escaped pointer may touch.
//!
//! The analysis is flow-insensitive and works on types, since a pointer keeps its type while it is held in a value.
//! Each escape adds an edge from the root of the pointer's deref chain to the pointer's type. A chain that starts at
//! an escaped pointer has that pointer's type as its root. An access may touch every variable from which the edges
//! lead to its root.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use tepui_ir::{Addressing, Function, Inst, Mode, Modes, Module, Op, Qualifiers, SiteData, Type, Variable};

/// What a chain of derefs starts at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Root {
    Variable(Variable),
    /// Memory that belongs to no variable, such as a buffer from a descriptor heap.
    Unknown,
    /// A value of this pointer type.
    Escaped(Type),
}

impl Root {
    /// The type that pointers flow to when they are turned into integers.
    pub(super) const INTEGER_TYPE: Type = Type::U64;
    pub(super) const INTEGERS: Self = Self::Escaped(Self::INTEGER_TYPE);
}

#[derive(Default)]
pub(super) struct PointsTo {
    pub(super) flows: Vec<(Root, Type)>,
    /// The variables that each function names, where there are several entry points.
    pub(super) mentions: Vec<(Function, Variable)>,
    /// Whether a pointer could be stored as one type and loaded as another.
    pub(super) reinterprets_pointers: bool,
    /// For each mode, the qualifiers that some escaped pointer needs. Every access through an escaped pointer gets
    /// them.
    carried: BTreeMap<Mode, Qualifiers>,
    accesses: Vec<(Inst, Type)>,
}

impl PointsTo {
    #[inline]
    pub(super) fn note(&mut self, access: Inst, root: Root) {
        if let Root::Escaped(ty) = root {
            self.accesses.push((access, ty));
        }
    }

    pub(super) fn carry(&mut self, modes: Modes, qualifiers: Qualifiers) {
        modes.modes().for_each(|mode| *self.carried.entry(mode).or_default() |= qualifiers);
    }

    /// Gives each noted access the site that lists its variables.
    pub(super) fn resolve(&self, module: &mut Module) {
        // With no entry point, the callers are unknown, and so is what they pass.
        let is_closed = !module.entry_points().is_empty();
        let key = |ty| if self.reinterprets_pointers { Type::VOID } else { ty };
        let mut sources = FxHashMap::<Type, BTreeSet<Root>>::default();
        for &(root, ty) in &self.flows {
            sources.entry(key(ty)).or_default().insert(root);
        }
        let mut resolved = FxHashMap::default();
        for &(access, ty) in &self.accesses {
            let op = module.op(access);
            let Some(old) = op.site() else { continue };
            let SiteData { mode, addressing, .. } = module[old];
            let qualifiers = self.carried.get(&mode).copied().unwrap_or_default();
            module.set_op(access, op.with_access(op.access().unwrap_or_default().with(qualifiers)));
            // One function cannot name another's locals, so such an access may be anywhere in their block.
            let is_in_argument = mode == Mode::Constant && addressing == Addressing::Global;
            if !is_closed || matches!(mode, Mode::Global | Mode::Function) || is_in_argument {
                continue;
            }
            let site = *resolved.entry((old, ty)).or_insert_with(|| {
                let (mut variables, mut seen, mut pending) =
                    (BTreeSet::new(), FxHashSet::default(), vec![ty]);
                while let Some(ty) = pending.pop() {
                    for &root in sources.get(&key(ty)).filter(|_| seen.insert(key(ty))).into_iter().flatten()
                    {
                        match root {
                            Root::Variable(variable) if module[variable].mode != mode => {}
                            Root::Variable(variable) => _ = variables.insert(variable),
                            Root::Escaped(ty) => pending.push(ty),
                            // In a kernel only a local argument is no variable's.
                            Root::Unknown if module.is_kernel() && mode != Mode::Shared => {}
                            Root::Unknown => return Some(old),
                        }
                    }
                }
                let variables: Vec<_> = variables.into_iter().collect();
                (!variables.is_empty()).then(|| module.site(SiteData::new(mode, addressing, variables)))
            });
            move_to_site(module, access, site);
        }
    }
}

/// Changes an access's site. `None` means that no valid pointer reaches the access, which is then removed.
pub(super) fn move_to_site(module: &mut Module, access: Inst, site: Option<tepui_ir::Site>) {
    match (module.op(access), site) {
        (op, Some(site)) => module.set_op(access, op.with_site(site)),
        (Op::PointerAt(..), None) => {}
        (_, None) => {
            let ty = module.results(access).first().map(|&result| module.type_of(result));
            let undefined = ty.map(|ty| module.undef(ty));
            module.replace(access, undefined.as_slice());
        }
    }
}
