//! Which instructions may run where the program would not have run them.
//!
//! SPIR-V tells an undefined *value*, which is harmless until it is used, from undefined *behaviour*. An
//! oversized shift gives the first, and may be speculated. These give the second, and may not:
//!
//! - a division by zero, or of the least integer by -1;
//! - a float that is converted to an integer too narrow for it;
//! - a lane or an element out of range, even in a deref that nothing accesses;
//! - reading a descriptor, or memory, that is not there.

use crate::analysis::{DerefPath, FloatClasses, float_classes};
use crate::{AluOp, BuiltIn, Constant, Cursor, Flags, Inst, Mode, Modes, Module, Op, Traits, Value};

impl Module {
    /// Whether the instruction gives a deref or a handle, and a copy that runs later would give the same. Such a value is
    /// better made again where it is used than carried there through exits.
    pub fn can_rematerialize(&self, inst: Inst) -> bool {
        let &[result] = self.results(inst) else { return false };
        let (types, ty) = (self.types(), self.type_of(result));
        match self.op(inst) {
            Op::Load(_) => types.holds_handle(ty) && self.modes_of(self.operand(inst, 0)) == Modes::UNIFORM,
            Op::DerefPtrAsArray | Op::Alu(_) => false,
            Op::DerefCast(_) => self.modes_of(result) != Modes::GLOBAL,
            _ => {
                (types.holds_handle(ty) || types.as_pointer(ty).is_some())
                    && self.effects(inst).traits.contains(Traits::PURE)
            }
        }
    }

    /// Whether an instruction may run earlier than it does, and on paths that did not run it: it cannot
    /// fault, has no effect, and gives the same result wherever its operands are visible.
    ///
    /// Move it with [`speculate`](Self::speculate).
    ///
    /// ```
    /// let module = tepui_ir::Module::parse(
    ///     "tepui 1 fn @f(%x: u32, %y: u32) { %third = udiv %x, 3\n %share = udiv %x, %y\n return }",
    /// )?;
    /// let verdicts: Vec<_> = module.all_insts().map(|inst| module.may_speculate(inst)).collect();
    /// assert_eq!(verdicts, [true, false, false]);
    /// # Ok::<(), tepui_ir::ParseError>(())
    /// ```
    pub fn may_speculate(&self, inst: Inst) -> bool {
        let operand = |index| self.operand(inst, index);
        match self.op(inst) {
            Op::Alu(op) if !op.traits().contains(Traits::MAY_TRAP) => true,
            Op::Alu(AluOp::UDiv | AluOp::UMod) => self.all_lanes(operand(1), |divisor| divisor != 0),
            Op::Alu(AluOp::SDiv | AluOp::SRem | AluOp::SMod) => {
                self.all_lanes(operand(1), |divisor| divisor != 0 && divisor != -1)
            }
            Op::Alu(AluOp::FToU) => self.converts_in_range(inst),
            Op::Alu(_) => false,
            // The length of an array may be a specialization constant, and a cooperative matrix's is unknown.
            Op::Extract(index) | Op::Insert(index) => {
                self.types().part_count(self.type_of(operand(0))).is_some_and(|count| index < count)
            }
            Op::DerefVar(_) => true,
            Op::DerefCast(alignment) => alignment == crate::Alignment::default(),
            Op::DerefStruct(_) | Op::DerefArray => self.is_harmless_step(inst),
            Op::Load(access) => access.is_plain() && self.is_constant_variable(operand(0)),
            Op::LoadAt(site, access) => {
                let (site, types) = (&self[site], self.types());
                let start =
                    self.as_bits(operand(0)).and_then(|at| at.checked_add_signed(site.immediate.into()));
                let bytes = types.packed_size(self.type_of(self.result(inst)));
                let (Mode::PushConstant, &[block], Some(start)) = (site.mode, &site.variables[..], start)
                else {
                    return false;
                };
                access.is_plain() && types.size(self[block].ty) >= Some(start.saturating_add(bytes.into()))
            }
            _ => {
                let effects = self.effects(inst);
                let hazards = Traits::MAY_TRAP | Traits::CONVERGENT | Traits::SIDE_EFFECT | Traits::EXIT;
                effects.traits & (Traits::PURE | hazards) == Traits::PURE && effects.reads.is_empty()
            }
        }
    }

    /// Moves an instruction that [may be speculated](Self::may_speculate), and drops its [promises](Flags::PROMISES),
    /// which held only where it was.
    pub fn speculate(&mut self, inst: Inst, to: Cursor) {
        self.move_to(inst, to);
        self.set_flags(inst, self.flags(inst) - Flags::PROMISES);
    }

    fn all_lanes(&self, value: Value, test: impl Fn(i64) -> bool) -> bool {
        let passes = |&lane: &Value| self.as_signed(lane).is_some_and(&test);
        match self.constant(value) {
            Some(Constant::Composite(lanes)) => lanes.iter().all(passes),
            _ => passes(&value),
        }
    }

    /// Whether an `ftou` takes a number in [0, 1] times a constant that its result can hold.
    fn converts_in_range(&self, inst: Inst) -> bool {
        let (product, bits) = (self.operand(inst, 0), self.types().bits(self.type_of(self.result(inst))));
        let fits =
            |&lane: &Value| self.as_float(lane).is_some_and(|it| (0.0..2f64.powi(bits as i32)).contains(&it));
        self.match_alu(product, AluOp::FMul).is_some_and(|[fraction, scale]| {
            let scale_fits = match self.constant(scale) {
                Some(Constant::Composite(lanes)) => lanes.iter().all(fits),
                _ => fits(&scale),
            };
            scale_fits
                && !(self.flags(inst) | self.value_flags(product)).contains(Flags::RELAXED)
                && FloatClasses::UNIT.contains(float_classes(self, fraction))
        })
    }

    fn is_harmless_step(&self, step: Inst) -> bool {
        let parent = self.operand(step, 0);
        let Some(pointer) = self.pointer_of(parent) else { return false };
        // Device addresses are plain numbers until they are accessed. Any other pointer that no deref made may be null.
        pointer.modes == Modes::GLOBAL
            || self.producing_op(parent).is_some_and(|op| op.is_deref_step() || matches!(op, Op::DerefVar(_)))
                && self.is_in_range(step)
    }

    fn is_in_range(&self, step: Inst) -> bool {
        let count = || self.types().part_count(self.pointer_of(self.operand(step, 0))?.pointee);
        let index = || self.as_signed(self.operand(step, 1));
        match self.op(step) {
            Op::DerefArray => {
                index().zip(count()).is_some_and(|(index, count)| (0..count.into()).contains(&index))
            }
            op => matches!(op, Op::DerefStruct(_)),
        }
    }

    /// Whether a pointer leads by fixed steps into a push constant or an input that never changes.
    ///
    /// A buffer does not count, since the application need not bind one that the shader does not reach.
    fn is_constant_variable(&self, pointer: Value) -> bool {
        // Vulkan has the other inputs that can change decorated `Volatile`, which makes their loads so.
        let changes =
            |built_in| matches!(built_in, BuiltIn::HelperInvocation | BuiltIn::RayTmaxKHR | BuiltIn::HitTNV);
        if !(Modes::PUSH_CONSTANT | Modes::INPUT).contains(self.modes_of(pointer)) {
            return false;
        }
        let end = DerefPath::ancestors(self, pointer).find(|&(deref, _)| !self.is_in_range(deref));
        matches!(end, Some((_, Op::DerefVar(root))) if !self[root].attributes.built_in.is_some_and(changes))
    }
}
