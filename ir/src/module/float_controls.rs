//! Copies what a module declares about floats onto the instructions that it applies to.
//!
//! SPIR-V states float behaviour far from the code: in execution modes, and with `Invariant` on outputs. A pass
//! should not have to look there, so [`Module::infer_flags`] makes each instruction say it:
//!
//! ```text
//! entry compute "main" @main [RoundingModeRTZ(32), SignedZeroInfNanPreserve(32)]
//!   %sum = fadd %a, %b
//! ```
//!
//! becomes
//!
//! ```text
//!   %sum = fadd %a, %b [exact, allow(reciprocal|contract|reassociate|transform), rounding(toward_zero)]
//! ```
//!
//! The declarations stay, and the writer decorates only the instructions that differ from them.

use super::Module;
use crate::analysis::CallGraph;
use crate::{
    AluOp, Argument, Attributes, DecorationKind, Denormals, EntryPoint, ExecutionMode, ExecutionModeKind,
    FastMath, Flags, FloatFormat, Function, Inst, Mode, Op, Region, Rounding, SideTable,
};

/// The flags that an entry point's execution modes give to the instructions of each float format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FloatControls([Flags; FloatFormat::ALL.len()]);

impl FloatControls {
    /// The float controls of one entry point.
    pub fn of(module: &Module, entry: &EntryPoint) -> Self {
        // Once one format has default permissions, the others have none. OpenCL gives none either.
        let has_default = entry.modes.iter().any(|mode| mode.kind == ExecutionModeKind::FPFastMathDefault);
        let mut controls = Self(
            [if has_default || module.is_kernel() { Flags::EXACT } else { Flags::empty() };
                FloatFormat::ALL.len()],
        );
        entry.modes.iter().for_each(|mode| _ = controls.apply(module, mode));
        controls
    }

    fn apply(&mut self, module: &Module, mode: &ExecutionMode) -> Option<()> {
        use ExecutionModeKind as Kind;
        let format = match *mode.arguments.first()? {
            Argument::Literal(16) => FloatFormat::F16,
            Argument::Literal(32) => FloatFormat::F32,
            Argument::Literal(64) => FloatFormat::F64,
            Argument::Type(ty) => module.types().float_format(ty)?,
            _ => return None,
        };
        let flags = &mut self.0[format as usize];
        *flags = match (mode.kind, mode.arguments.get(1)) {
            (Kind::RoundingModeRTE, _) => flags.with_rounding(Some(Rounding::NearestEven)),
            (Kind::RoundingModeRTZ, _) => flags.with_rounding(Some(Rounding::TowardZero)),
            (Kind::DenormPreserve, _) => flags.with_denormals(Some(Denormals::Preserve)),
            (Kind::DenormFlushToZero, _) => flags.with_denormals(Some(Denormals::Flush)),
            (Kind::SignedZeroInfNanPreserve, _) => {
                flags.with_fast_math(flags.fast_math() & FastMath::ALGEBRAIC)
            }
            (Kind::FPFastMathDefault, Some(&Argument::Value(mask))) => {
                flags.with_fast_math(FastMath::from_spirv(module.as_bits(mask)? as u32))
            }
            _ => return None,
        };
        Some(())
    }

    /// The controls that hold for all of the module's entry points at once, and so at module level.
    pub fn of_module(module: &Module) -> Self {
        module.entry_points().iter().map(|entry| Self::of(module, entry)).reduce(Self::meet).unwrap_or(Self(
            [if module.is_kernel() { Flags::EXACT } else { Flags::empty() }; FloatFormat::ALL.len()],
        ))
    }

    /// The controls that hold in each function, under every entry point that reaches it.
    pub fn by_function(module: &Module) -> impl Fn(Function) -> Self + use<> {
        let (common, mut own) = (Self::of_module(module), SideTable::<Function, Option<Self>>::new());
        if module.entry_points().iter().any(|entry| Self::of(module, entry) != common) {
            let reach =
                |known: &mut Option<Self>, new: Self| *known = Some(known.map_or(new, |old| old.meet(new)));
            module
                .entry_points()
                .iter()
                .for_each(|entry| reach(&mut own[entry.function], Self::of(module, entry)));
            let calls = CallGraph::new(module);
            let roots = module.entry_points().iter().map(|entry| entry.function);
            for caller in calls.callees_first(roots).unwrap_or_default().into_iter().rev() {
                let controls = own[caller].unwrap_or(common);
                calls.callees(caller).iter().for_each(|&callee| reach(&mut own[callee], controls));
            }
        }
        move |function| own[function].unwrap_or(common)
    }

    /// The controls for code that may run under either of two sets.
    fn meet(self, other: Self) -> Self {
        if self == other {
            return self;
        }
        Self(std::array::from_fn(|format| {
            let (a, b) = (self.0[format], other.0[format]);
            let mut flags = a.as_strict_as(b);
            if a.rounding() != b.rounding() {
                flags = flags.with_rounding(Some(Rounding::OfEntryPoint));
            }
            if a.denormals() != b.denormals() {
                flags = flags.with_denormals(Some(Denormals::OfEntryPoint));
            }
            flags
        }))
    }

    /// The flags that an instruction has under these controls if it states none of its own.
    pub fn implied(&self, module: &Module, inst: Inst) -> Flags {
        let Some(narrowest) = module.float_format_of(inst).filter(|_| *self != Self::default()) else {
            return Flags::empty();
        };
        let permissions = module.float_formats(inst).map(|format| self.0[format as usize].without_modes());
        permissions.fold(self.0[narrowest as usize], Flags::as_strict_as)
    }

    /// An instruction's flags, with what it leaves open filled in from these controls.
    pub fn resolve(&self, module: &Module, inst: Inst) -> Flags {
        let (own, implied) = (module.flags(inst), self.implied(module, inst));
        let rounding = own.rounding().filter(|&mode| mode != Rounding::OfEntryPoint).or(implied.rounding());
        let denormals =
            own.denormals().filter(|&mode| mode != Denormals::OfEntryPoint).or(implied.denormals());
        let flags = if own.contains(Flags::EXACT) { own } else { own.as_strict_as(implied) };
        flags.with_rounding(rounding).with_denormals(denormals)
    }
}

impl Module {
    /// The float format whose rounding and denormal modes govern an instruction: the narrowest that it takes or
    /// gives. `None` if it has nothing to do with floats.
    pub fn float_format_of(&self, inst: Inst) -> Option<FloatFormat> {
        self.float_formats(inst).min_by_key(|format| format.bits())
    }

    fn float_formats(&self, inst: Inst) -> impl Iterator<Item = FloatFormat> {
        let types = self.types();
        let packs_halves = matches!(self.op(inst), Op::Alu(AluOp::PackHalf2x16 | AluOp::UnpackHalf2x16));
        let format = move |value| {
            let ty = self.type_of(value);
            types.float_format(types.element(ty).unwrap_or(ty))
        };
        let values = self.results(inst).iter().copied().chain(self.iter_operands(inst));
        values.filter_map(format).chain(packs_halves.then_some(FloatFormat::F16))
    }

    /// Whether an instruction computes with floats, rather than just moving them.
    #[inline]
    pub fn computes_floats(&self, inst: Inst) -> bool {
        let computes = match *self.view(inst).op() {
            Op::Alu(op) => {
                !matches!(op, AluOp::Bitcast | AluOp::IAdd | AluOp::IMul | AluOp::UConvert | AluOp::SConvert)
            }
            op => matches!(
                op,
                Op::Derivative(_) | Op::Subgroup(_) | Op::Atomic(_) | Op::AtomicAt(..) | Op::Intrinsic(_)
            ),
        };
        computes && self.float_formats(inst).next().is_some()
    }

    pub(super) fn apply_float_controls(&mut self) {
        let (common, is_invariant) = (FloatControls::of_module(self), self.has_invariant_output());
        if common == FloatControls::default() && !is_invariant {
            return;
        }
        let controls = FloatControls::by_function(self);
        self.apply_in(self.globals(), common, is_invariant);
        for function in self.functions() {
            self.apply_in(self[function].body(), controls(function), is_invariant);
        }
    }

    fn apply_in(&mut self, region: Region, controls: FloatControls, is_invariant: bool) {
        let mut walk = self.walk_region(region);
        let only_permits = !is_invariant && controls.0.iter().all(|flags| !flags.intersects(Flags::MODES));
        while let Some(view) = walk.next_view(self) {
            // An instruction's own permissions stand, so after the first run most need no second look.
            let is_settled = only_permits && view.flags() & (Flags::EXACT | Flags::MODES) == Flags::EXACT;
            let inst = view.inst;
            if !is_settled && self.computes_floats(inst) {
                let mut flags = controls.resolve(self, inst);
                if is_invariant {
                    let is_declared = self.flags(inst) & (Flags::EXACT | Flags::INVARIANT) == Flags::EXACT;
                    flags = flags.with_fast_math(FastMath::empty());
                    flags.set(Flags::INVARIANT, !is_declared);
                }
                self.set_flags(inst, flags);
            }
        }
    }

    /// Such an output must come out the same in every shader that computes it, whatever code surrounds it.
    fn has_invariant_output(&self) -> bool {
        let is_invariant =
            |attributes: &Attributes| attributes.decoration(DecorationKind::Invariant).is_some();
        self.variables().filter(|(_, data)| data.mode == Mode::Output).any(|(_, data)| {
            let members = self.types().members(self.types().without_arrays(data.ty));
            is_invariant(&data.attributes) || members.iter().any(|member| is_invariant(&member.attributes))
        })
    }
}
