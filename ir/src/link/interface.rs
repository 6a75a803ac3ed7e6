//! Merges the variables that stand for one thing outside the modules, though they have no symbol.
//!
//! A library that reads `GlobalInvocationId` declares it, and so does the shader that calls it. Vulkan lets an entry point
//! use only one variable for each built-in, each location and its push constants. So declarations that agree become one
//! variable. Those that do not stay apart, and it is an error if one entry point reaches both. Descriptors are merged too, but
//! may differ freely, since several variables can be views of one binding.

use rustc_hash::FxHashMap;

use super::{Linker, Of};
use crate::analysis::CallGraph;
use crate::{Binding, BuiltIn, DecorationKind, Error, Function, Mode, Module, Variable};

/// How many ways of declaring one slot are tried for a match, which keeps the work linear.
const MOST_VARIANTS: usize = 16;

/// What a variable stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Slot {
    BuiltIn(Mode, BuiltIn),
    Location { mode: Mode, location: u32, component: u32, index: u32 },
    PushConstants,
    Descriptor(Binding),
}

impl Slot {
    fn of(module: &Module, variable: Variable) -> Option<Self> {
        let (types, data) = (module.types(), &module[variable]);
        // A block is known by its first member.
        let member = types.members(types.without_arrays(data.ty)).first().map(|member| &member.attributes);
        let declared = || [&data.attributes].into_iter().chain(member);
        let number = |kind| data.attributes.literal(kind).unwrap_or(0);
        match data.mode {
            Mode::PushConstant => Some(Self::PushConstants),
            mode @ (Mode::Input | Mode::Output) => match declared().find_map(|it| it.built_in) {
                Some(built_in) => Some(Self::BuiltIn(mode, built_in)),
                None => declared().find_map(|it| it.location).map(|location| {
                    let (component, index) =
                        (number(DecorationKind::Component), number(DecorationKind::Index));
                    Self::Location { mode, location, component, index }
                }),
            },
            _ => data.binding.map(Self::Descriptor),
        }
    }
}

impl std::fmt::Display for Slot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::BuiltIn(_, built_in) => write!(f, "the built-in {built_in}"),
            Self::Location { mode, location, .. } => write!(f, "the {mode} at location {location}"),
            Self::PushConstants => write!(f, "the push constants"),
            Self::Descriptor(binding) => write!(f, "the descriptor {binding}"),
        }
    }
}

/// The variables that no entry point may use beside one of the same slot from another module.
pub(super) type Rivals = Vec<(Of<Variable>, Slot)>;

impl Linker<'_> {
    pub(super) fn share_interface_variables(&mut self) -> Rivals {
        let mut variants = FxHashMap::<Slot, Vec<Of<Variable>>>::default();
        for (input, module) in self.modules() {
            // A variable that has a symbol must stay, so those come first and the others join them.
            for (variable, data) in module.variables().filter(|(_, data)| data.linkage().is_some()) {
                let stays = !data.is_imported() && !self.same_variables.contains_key(&(input, variable));
                if let Some(slot) = Slot::of(module, variable).filter(|_| stays) {
                    variants.entry(slot).or_default().push((input, variable));
                }
            }
        }
        for (input, module) in self.modules() {
            for (variable, _) in module.variables().filter(|(_, data)| data.linkage().is_none()) {
                let Some(slot) = Slot::of(module, variable) else { continue };
                let (own, known) = ((input, variable), variants.entry(slot).or_default());
                let mut others = known.iter().take(MOST_VARIANTS).filter(|other| other.0 != input);
                match others.find(|&&other| self.unify_variables(own, other)) {
                    Some(&other) => _ = self.same_variables.insert(own, other),
                    None => known.push(own),
                }
            }
        }
        variants.retain(|slot, known| !matches!(slot, Slot::Descriptor(_)) && known.len() > 1);
        variants.into_iter().flat_map(|(slot, known)| known.into_iter().map(move |it| (it, slot))).collect()
    }

    /// Whether the variables are declared alike. If so, their types are now the same.
    fn unify_variables(&mut self, a: Of<Variable>, b: Of<Variable>) -> bool {
        let (first, second) = (&self.module(a.0)[a.1], &self.module(b.0)[b.1]);
        first.mode == second.mode
            && first.initializer.or(second.initializer).is_none()
            && self.have_same_attributes(a, b)
            && self.unify(vec![[(a.0, first.ty), (b.0, second.ty)]]).is_ok()
    }

    pub(super) fn check_interfaces(&self, rivals: &Rivals) -> Result<(), Error> {
        if rivals.is_empty() {
            return Ok(());
        }
        let rivals: FxHashMap<_, _> =
            rivals.iter().map(|&(it, slot)| (self.translation.variable(it), (it.0, slot))).collect();
        let (linked, calls) = (&self.linked, CallGraph::new(&self.linked));
        let named_by = |function: Function| {
            let variables =
                linked.insts_within(linked[function].body()).filter_map(|it| linked.op(it).variable());
            (function, variables.filter(|variable| rivals.contains_key(variable)).collect::<Vec<_>>())
        };
        let named: FxHashMap<_, _> = linked.iter_functions().map(named_by).collect();
        for entry in linked.entry_points() {
            let functions = calls.callees_first([entry.function])?;
            let used = entry.interface.iter().chain(functions.iter().flat_map(|function| &named[function]));
            let mut owners = FxHashMap::default();
            for &(input, slot) in used.filter_map(|variable| rivals.get(variable)) {
                let owner = *owners.entry(slot).or_insert(input);
                if owner != input {
                    let (a, b, entry) =
                        (self.name(owner.min(input)), self.name(owner.max(input)), &entry.name);
                    let cause = format!("{a} and {b} declare {slot} differently, and `{entry}` uses both");
                    return Err(Error::invalid(cause));
                }
            }
        }
        Ok(())
    }
}
