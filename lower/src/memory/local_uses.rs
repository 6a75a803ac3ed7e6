//! Finds what the code does with each local and private variable, for the passes that give those a place.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{Inst, Mode, Modes, Module, Op, SideTable, Variable};

use crate::util::chain::{Step, has_pointers};

pub(super) const MODES: Modes = Modes::FUNCTION.union(Modes::PRIVATE);

/// How the module's code uses its local and private variables.
#[derive(Default)]
pub(super) struct LocalUses {
    /// The variables that have a computed index, in the order of the code.
    pub(super) indexed: Vec<Variable>,
    /// For a variable, a use of its pointer other than to load, store or copy.
    pub(super) escapes: SideTable<Variable, Option<Inst>>,
    /// Whether some access to it must happen just as it is written, or at an index that may leave its array.
    pub(super) is_special: SideTable<Variable, bool>,
    /// Whether it is the target of a store or a copy.
    pub(super) is_written: SideTable<Variable, bool>,
    /// A computed index into function memory whose variable is not known.
    pub(super) unknown_root: Option<Inst>,
}

impl LocalUses {
    pub(super) fn of(module: &Module) -> Self {
        let (mut uses, mut is_listed) = (Self::default(), SideTable::<Variable, bool>::new());
        if !has_pointers(module, MODES) {
            return uses;
        }
        for inst in module.all_insts() {
            let op = module.op(inst);
            for (index, pointer) in module.iter_operands(inst).enumerate() {
                let modes = module.modes_of(pointer);
                if !modes.intersects(MODES) {
                    continue;
                }
                let is_computed =
                    op == Op::DerefWildcard || matches!(Step::of(module, inst), Some(Step::Computed(_)));
                let Some(variable) = DerefPath::new(module, pointer).variable() else {
                    uses.unknown_root =
                        uses.unknown_root.or((is_computed && modes.has(Mode::Function)).then_some(inst));
                    continue;
                };
                uses.is_written[variable] |= index == 0 && matches!(op, Op::Store(_) | Op::Copy(..));
                uses.is_special[variable] |= module.may_leave_array(inst);
                match op {
                    _ if is_computed && !std::mem::replace(&mut is_listed[variable], true) => {
                        uses.indexed.push(variable)
                    }
                    Op::DerefStruct(_) | Op::DerefArray | Op::DerefWildcard => {}
                    Op::Load(access) | Op::Store(access) if index == 0 => {
                        uses.is_special[variable] |= !access.is_plain()
                    }
                    Op::Copy(to, from) => uses.is_special[variable] |= ![to, from][index].is_plain(),
                    _ => uses.escapes[variable] = Some(inst),
                }
            }
        }
        uses
    }
}
