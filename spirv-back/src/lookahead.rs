//! Collects, in one walk, the facts about later instructions that the writer needs while it writes earlier ones.

use rustc_hash::FxHashMap;
use tepui_ir::{
    Capability, Inst, InstView, Modes, Module, Op, Pointer, Qualifiers, Reusable, SideTable, Type, Value,
    Variable,
};

use crate::prepare::legal::has_alu;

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
    /// Whether either of those was given two types for one key, so that the order of the walk matters.
    has_rival_types: bool,
    /// The exits that leave more than their own region, in no particular order.
    pub(crate) far_exits: Vec<Inst>,
    /// The constructs that `far_exits` lead to.
    pub(crate) is_far_target: SideTable<Inst, bool>,
    /// Whether SPIR-V lacks some ALU op or `construct` as it stands, whatever the widths that the module declares.
    pub(crate) has_illegal_ops: bool,
    pub(crate) has_intrinsics: bool,
    pub(crate) has_wildcards: bool,
    pub(crate) has_non_uniform_accesses: bool,
    /// Whether some call takes a pointer that is not a whole local or a parameter.
    pub(crate) has_unusual_arguments: bool,
}

tepui_ir::reusable!(Lookahead {
    is_needed,
    stored_as,
    passed_as,
    has_rival_types,
    far_exits,
    is_far_target,
    has_illegal_ops,
    has_intrinsics,
    has_wildcards,
    has_unusual_arguments,
    has_non_uniform_accesses
});

impl Lookahead {
    pub(crate) fn of(module: &mut Module) -> Box<Self> {
        let mut lookahead = module.take_scratch::<Self>();
        lookahead.renew(module);
        lookahead
    }

    /// Looks again, after the module has changed.
    pub(crate) fn renew(&mut self, module: &Module) {
        self.reset();
        self.is_needed.reserve(module.value_count());
        for inst in module.views_in_any_order() {
            self.visit(module, inst);
        }
        if self.has_rival_types {
            self.choose_types_in_order(module);
        }
    }

    /// Makes the choice between rival types follow from the program, and not from the edits that led to it.
    #[cold]
    fn choose_types_in_order(&mut self, module: &Module) {
        self.stored_as.clear();
        for inst in module.all_insts().filter(|&inst| matches!(module.op(inst), Op::Store(_) | Op::Call(_))) {
            self.visit_other(module, module.view(inst));
        }
    }

    #[inline(always)]
    fn visit(&mut self, module: &Module, inst: InstView) {
        let is_extract = |value| matches!(module.producing_op(value), Some(Op::Extract(_)));
        match *inst.op() {
            Op::DerefVar(_) => {}
            // An extract that nothing needs is not written, so a deref of an extracted pointer must mark it as needed.
            Op::DerefStruct(_) => self.is_needed[inst.operand(0)] |= is_extract(inst.operand(0)),
            Op::DerefArray => {
                self.is_needed[inst.operand(0)] |= is_extract(inst.operand(0));
                self.is_needed[inst.operand(1)] = true;
            }
            Op::Extract(_) => self.is_needed[inst.operand(0)] |= !is_extract(inst.operand(0)),
            Op::Load(access) => {
                self.has_non_uniform_accesses |= access.qualifiers.contains(Qualifiers::NON_UNIFORM);
                self.is_needed[inst.operand(0)] = true;
            }
            Op::Alu(op) => {
                self.has_illegal_ops |= !has_alu(module, inst, op);
                for operand in inst.iter_operands() {
                    self.is_needed[operand] = true;
                }
            }
            _ => self.visit_other(module, inst),
        }
    }

    /// Notes what a less common instruction needs.
    #[inline(never)]
    fn visit_other(&mut self, module: &Module, inst: InstView) {
        match *inst.op() {
            Op::Construct => self.has_illegal_ops |= inst.has_implicit_splat(),
            Op::Intrinsic(_) => self.has_intrinsics = true,
            Op::Store(access) => {
                self.has_non_uniform_accesses |= access.qualifiers.contains(Qualifiers::NON_UNIFORM);
                if module.types().is_aggregate(inst.operand_type(1))
                    && let Some(target) = module.pointer_of(inst.operand(0))
                {
                    self.store_as(module, inst.operand(1), target.pointee);
                }
            }
            Op::Atomic(_) | Op::Copy(..) => self.has_non_uniform_accesses |= module.is_non_uniform(inst.inst),
            Op::Break(target) | Op::Continue(target)
                if module.construct_of(inst.parent()) != Some(target) =>
            {
                self.far_exits.push(inst.inst);
                self.is_far_target[target] = true;
            }
            Op::DerefWildcard => self.has_wildcards = true,
            Op::Call(_) => inst.iter_operands().for_each(|argument| self.pass(module, argument)),
            Op::ArrayLength => {
                // SPIR-V asks the struct for the length of its last member.
                let member =
                    module.produced_by(inst.operand(0)).filter(|(op, _)| matches!(op, Op::DerefStruct(_)));
                if let Some((_, block)) = member {
                    return self.is_needed[block[0]] = true;
                }
            }
            _ => {}
        }
        inst.iter_operands().for_each(|operand| self.is_needed[operand] = true);
    }

    fn pass(&mut self, module: &Module, mut argument: Value) {
        let Some(passed) = module.pointer_of(argument) else { return };
        self.has_unusual_arguments |= passed.modes != Modes::FUNCTION
            || module.producing_op(argument).is_some_and(|op| op.is_deref_step());
        if passed.modes != Modes::SHARED {
            return;
        }
        while let Some((Op::DerefCast(_), source)) = module.produced_by(argument) {
            argument = source[0];
        }
        if let Some(&Op::DerefVar(variable)) = module.producing_op(argument)
            && [Type::VOID, module[variable].ty].contains(&passed.pointee)
            && !module.environment().enables(Capability::VariablePointers)
        {
            self.has_rival_types |= self.passed_as.insert(variable, passed).is_some_and(|old| old != passed);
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
        let Some((Op::Construct, parts)) = module.produced_by(value) else { return };
        if let Some(old) = self.stored_as.insert(value, ty) {
            self.has_rival_types |= old != ty;
        } else {
            for (&part, part_type) in parts.iter().zip((0..).map_while(|index| types.part(ty, index))) {
                self.store_as(module, part, part_type);
            }
        }
    }
}
