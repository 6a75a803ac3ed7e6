//! Collects, in one walk, the facts about later instructions that the writer needs while it writes earlier ones.

use rustc_hash::FxHashMap;
use tepui_ir::{
    Capability, Inst, InstView, Modes, Module, Op, Pointer, Qualifiers, SideTable, Type, Value, Variable,
};

#[derive(Default)]
pub(crate) struct Lookahead {
    /// Whether a value needs an id. A link in a chain of derefs or of extracts does not, since one SPIR-V
    /// instruction takes the whole chain.
    pub(crate) is_needed: SideTable<Value, bool>,
    /// The laid-out type that an aggregate is stored as. Building it as that type saves a conversion.
    pub(crate) stored_as: FxHashMap<Value, Type>,
    /// The pointer type that a shared variable is passed to a function as. Without variable pointers, an argument
    /// must be the variable itself, so that is declared with this type.
    pub(crate) passed_as: FxHashMap<Variable, Pointer>,
    /// The exits that leave more than their own region.
    pub(crate) far_exits: Vec<Inst>,
    /// The constructs that `far_exits` lead to.
    pub(crate) is_far_target: SideTable<Inst, bool>,
    pub(crate) has_wildcards: bool,
    pub(crate) has_non_uniform_accesses: bool,
}

tepui_ir::reusable!(Lookahead {
    is_needed,
    stored_as,
    passed_as,
    far_exits,
    is_far_target,
    has_wildcards,
    has_non_uniform_accesses
});

impl Lookahead {
    pub(crate) fn of(module: &mut Module) -> Self {
        let mut lookahead = Self::empty(module);
        module.views_in_any_order().for_each(|inst| lookahead.visit(module, inst));
        lookahead
    }

    /// As [`of`](Self::of), but gives up at the first instruction that fails `passes`. This lets a check share the
    /// walk.
    pub(crate) fn if_all(module: &mut Module, passes: impl Fn(&Module, InstView) -> bool) -> Option<Self> {
        let mut lookahead = Self::empty(module);
        for inst in module.views_in_any_order() {
            if !passes(module, inst) {
                return None;
            }
            lookahead.visit(module, inst);
        }
        Some(lookahead)
    }

    fn empty(module: &mut Module) -> Self {
        module.resolve_operands();
        let mut lookahead: Self = module.take_scratch();
        lookahead.is_needed.reserve(module.value_count());
        lookahead
    }

    /// Looks again, after the module has changed.
    pub(crate) fn renew(&mut self, module: &mut Module) {
        module.keep_scratch(std::mem::take(self));
        *self = Self::of(module);
    }

    #[inline(always)]
    fn visit(&mut self, module: &Module, inst: InstView) {
        let extends_chain = match inst.op() {
            Op::DerefVar(_) => return,
            // An extract that nothing needs is not written, so a deref of an extracted pointer must mark it as
            // needed.
            Op::DerefStruct(_) | Op::DerefArray => {
                !matches!(module.producing_op(inst.operand(0)), Some(Op::Extract(_)))
            }
            Op::Extract(_) => matches!(module.producing_op(inst.operand(0)), Some(Op::Extract(_))),
            Op::ArrayLength => {
                // SPIR-V asks the struct for the length of its last member.
                let member =
                    module.produced_by(inst.operand(0)).filter(|(op, _)| matches!(op, Op::DerefStruct(_)));
                member.inspect(|(_, block)| self.is_needed[block[0]] = true).is_some()
            }
            _ => false,
        };
        let mut operands = inst.iter_operands();
        if extends_chain {
            operands.next();
        }
        for operand in operands {
            self.is_needed[operand] = true;
        }
        self.has_non_uniform_accesses |= match inst.op() {
            Op::Load(access) | Op::Store(access) => access.qualifiers.contains(Qualifiers::NON_UNIFORM),
            Op::Atomic(_) | Op::Copy(..) => module.is_non_uniform(inst.inst),
            _ => false,
        };
        match *inst.op() {
            Op::Store(_) if module.types().is_aggregate(inst.operand_type(1)) => {
                if let Some(target) = module.pointer_of(inst.operand(0)) {
                    self.store_as(module, inst.operand(1), target.pointee);
                }
            }
            Op::Break(target) | Op::Continue(target)
                if module.construct_of(inst.parent()) != Some(target) =>
            {
                self.far_exits.push(inst.inst);
                self.is_far_target[target] = true;
            }
            Op::DerefWildcard => self.has_wildcards = true,
            Op::Call(_) => inst.iter_operands().for_each(|argument| self.pass(module, argument)),
            _ => {}
        }
    }

    fn pass(&mut self, module: &Module, mut argument: Value) {
        let Some(passed) = module.pointer_of(argument).filter(|it| it.modes == Modes::SHARED) else { return };
        while let Some((Op::DerefCast(_), source)) = module.produced_by(argument) {
            argument = source[0];
        }
        if let Some(&Op::DerefVar(variable)) = module.producing_op(argument)
            && [Type::VOID, module[variable].ty].contains(&passed.pointee)
            && !module.environment().enables(Capability::VariablePointers)
        {
            self.passed_as.insert(variable, passed);
        }
    }

    fn store_as(&mut self, module: &Module, mut value: Value, ty: Type) {
        let types = module.types();
        if types.is_bare(ty) || !types.is_aggregate(ty) {
            return;
        }
        while let Some((Op::Reshape, source)) = module.produced_by(value) {
            value = source[0];
        }
        if let Some((Op::Construct, parts)) = module.produced_by(value)
            && self.stored_as.insert(value, ty).is_none()
        {
            for (&part, part_type) in parts.iter().zip((0..).map_while(|index| types.part(ty, index))) {
                self.store_as(module, part, part_type);
            }
        }
    }
}
