//! Names and decorations.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{
    Argument, Attributes, Capability, Decoration, DecorationKind, Denormals, Error, Extent, FastMath, Flags,
    InstView, StorageOnlyTypes, Value, Version,
};
use tepui_spirv::enumerants::{DECLARED_QUALIFIERS, RESULT_FLAGS};

use crate::module::states_its_needs;
use crate::prepare::rounding::own_rounding;
use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

/// What is annotated: an id, or a member of the struct with that id.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Whole(Id),
    Member(Id, u32),
}

impl Writer<'_> {
    #[inline(always)]
    pub(crate) fn name(&mut self, target: Target, name: &str) {
        match target {
            _ if name.is_empty() => {}
            Target::Whole(id) => self.names.add_text(Opcode::Name, [id], name, &[]),
            Target::Member(id, index) => self.names.add_text(Opcode::MemberName, [id, index], name, &[]),
        }
    }

    /// Adds a decoration whose arguments are numbers.
    #[inline]
    pub(crate) fn decorate<const N: usize>(
        &mut self,
        target: Target,
        kind: DecorationKind,
        literals: [u32; N],
    ) {
        match target {
            Target::Whole(id) => self.decorations.add_fixed(Opcode::Decorate, [id, kind.0], literals),
            Target::Member(id, index) => {
                self.decorations.add_fixed(Opcode::MemberDecorate, [id, index, kind.0], literals)
            }
        }
    }

    #[inline]
    fn decorate_by(
        &mut self,
        [whole, member]: [Opcode; 2],
        target: Target,
        kind: DecorationKind,
        words: &[u32],
    ) {
        match target {
            Target::Whole(id) => self.decorations.add_list(whole, [id, kind.0], words),
            Target::Member(id, index) => self.decorations.add_list(member, [id, index, kind.0], words),
        }
    }

    /// Adds an offset or a stride. Each has one decoration for a number and one for an id.
    pub(crate) fn decorate_extent(
        &mut self,
        target: Target,
        kinds: [DecorationKind; 2],
        extent: Extent,
    ) -> Result<()> {
        match extent {
            Extent::Fixed(bytes) => self.decorate(target, kinds[0], [bytes]),
            Extent::Symbolic(value) if self.module.environment().enables(Capability::DescriptorHeapEXT) => {
                let id = self.value(self.module.resolve(value))?;
                self.decorate_by([Opcode::DecorateId, Opcode::MemberDecorateIdEXT], target, kinds[1], &[id]);
            }
            Extent::Symbolic(_) => {
                return Err(Error::unsupported(
                    "an offset or stride that depends on specialization constants",
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn decorate_all(&mut self, target: Target, decorations: &[Decoration]) -> Result<()> {
        for Decoration { kind, arguments } in decorations {
            let opcodes = match arguments.first() {
                None | Some(Argument::Literal(_)) => [Opcode::Decorate, Opcode::MemberDecorate],
                _ if *kind == DecorationKind::LinkageAttributes => [Opcode::Decorate, Opcode::MemberDecorate],
                Some(Argument::Text(_)) => [Opcode::DecorateString, Opcode::MemberDecorateString],
                Some(_) => [Opcode::DecorateId, Opcode::MemberDecorateIdEXT],
            };
            let words = self.arguments(arguments)?;
            self.decorate_by(opcodes, target, *kind, &words);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn attributes(&mut self, target: Target, attributes: &Attributes) -> Result<()> {
        if let Some(location) = attributes.location {
            self.decorate(target, DecorationKind::Location, [location]);
        }
        if let Some(built_in) = attributes.built_in {
            self.decorate(target, DecorationKind::BuiltIn, [built_in.0]);
        }
        if attributes.qualifiers.is_empty() && attributes.decorations.is_empty() {
            return Ok(());
        }
        for &(qualifier, kind) in DECLARED_QUALIFIERS {
            if attributes.qualifiers.contains(qualifier) {
                self.decorate(target, kind, []);
            }
        }
        self.decorate_all(target, &attributes.decorations)
    }

    /// Encodes arguments that are fixed before any code runs.
    pub(crate) fn arguments(&mut self, arguments: &[Argument]) -> Result<Words> {
        let mut words = Words::new();
        arguments.iter().try_for_each(|argument| self.argument(argument, &mut words)).map(|()| words)
    }

    pub(crate) fn argument(&mut self, argument: &Argument, words: &mut Words) -> Result<()> {
        let word = match *argument {
            Argument::Text(ref text) => {
                words.extend(self.names.encode(text));
                return Ok(());
            }
            Argument::Literal(word) => word,
            Argument::Value(value) => self.value(self.module.resolve(value))?,
            Argument::Type(ty) => self.type_id(ty)?,
            Argument::Variable(variable) if self.variables[variable] == 0 => {
                return Err(Error::invalid("it names a variable that has been removed"));
            }
            Argument::Variable(variable) => self.variables[variable],
            Argument::Function(function) => self.function_id(function),
            _ => return Err(Error::invalid("only an intrinsic can have an operand among its arguments")),
        };
        words.push(word);
        Ok(())
    }

    /// Gives a new id the name and the decorations of the value that it holds.
    #[inline(always)]
    pub(crate) fn annotate_value(&mut self, value: Value, id: Id) -> Result<()> {
        if !self.module.name(value).is_empty() {
            self.name_value(value, id);
        }
        match self.module.decorations(value) {
            [] => Ok(()),
            decorations => self.decorate_all(Target::Whole(id), decorations),
        }
    }

    /// spirv-val counts a name as a use, which a value that may only be stored must not have.
    fn name_value(&mut self, value: Value, id: Id) {
        let (module, ty) = (self.module, self.module.type_of(value));
        let is_narrow = matches!(module.types().bits(ty), 8 | 16);
        if !(is_narrow && StorageOnlyTypes::of(module.environment()).has(module.types(), ty)) {
            self.name(Target::Whole(id), module.name(value));
        }
    }

    /// Gives a new id the flags of the instruction that made it.
    #[inline]
    pub(crate) fn annotate_flags(&mut self, inst: InstView, id: Id, flags: Flags) -> Result<()> {
        if flags.is_empty() { Ok(()) } else { self.decorate_with_flags(inst, id, flags) }
    }

    /// Gives the id of a phi or a parameter its name, flags and decorations.
    pub(crate) fn annotate_phi(&mut self, value: Value, id: Id) -> Result<()> {
        let flags = self.module.value_flags(value);
        self.decorate_plainly(id, flags & (Flags::RELAXED | Flags::NON_UNIFORM));
        if flags.contains(Flags::EXACT) && self.requirements.declares(Capability::FloatControls2) {
            self.decorate(Target::Whole(id), DecorationKind::FPFastMathMode, [flags.fast_math().to_spirv()]);
        }
        self.annotate_value(value, id)
    }

    fn decorate_with_flags(&mut self, inst: InstView, id: Id, mut flags: Flags) -> Result<()> {
        use tepui_ir::AluOp::{IAdd, IMul, INeg, ISub, SAbs, Shl};
        let environment = self.module.environment();
        let has_wrap_decorations = environment.version >= Version(1, 4)
            || environment.has_extension("SPV_KHR_no_integer_wrap_decoration");
        // These only promise something, so they can be left out where SPIR-V has no place for them.
        flags -= match inst.op() {
            tepui_ir::Op::Alu(IAdd | ISub | IMul | Shl) if has_wrap_decorations => Flags::empty(),
            tepui_ir::Op::Alu(INeg | SAbs) if has_wrap_decorations => Flags::NO_UNSIGNED_WRAP,
            _ => Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP,
        };
        // On these, the flag is about the descriptor, whose own values bear the decoration.
        if matches!(inst.op(), tepui_ir::Op::Image(_) | tepui_ir::Op::ArrayLength) {
            flags -= Flags::NON_UNIFORM;
        }
        self.decorate_plainly(id, flags);
        if flags.strictness().is_empty() { Ok(()) } else { self.decorate_floats(inst, id, flags) }
    }

    fn decorate_plainly(&mut self, id: Id, flags: Flags) {
        if flags.contains(Flags::NON_UNIFORM) {
            self.requirements.capability(Capability::ShaderNonUniform);
        }
        for &(_, kind) in RESULT_FLAGS.iter().filter(|&&(flag, _)| flags.contains(flag)) {
            self.decorate(Target::Whole(id), kind, []);
        }
    }

    /// States where an instruction differs from what its entry points' execution modes imply.
    fn decorate_floats(&mut self, inst: InstView, id: Id, flags: Flags) -> Result<()> {
        let (module, allowed) = (self.module, flags.fast_math());
        let implied = self.float_controls.implied(module, inst.inst);
        if module.is_kernel() {
            return self.decorate_kernel_floats(inst, id, flags);
        }
        // A library cannot tell what its program's `FPFastMathDefault` will allow, so it states even that all is allowed.
        let is_implied = match implied.contains(Flags::INVARIANT) {
            true => allowed.is_all() && !self.requirements.declares(Capability::FloatControls2),
            false => allowed == implied.fast_math(),
        };
        if flags & (Flags::EXACT | Flags::INVARIANT) == Flags::EXACT && !is_implied {
            // `NoContraction` is forbidden beside `FPFastMathDefault`, and can say only all or nothing.
            let is_partial = !allowed.is_empty() && !states_its_needs(module.environment());
            if !(is_partial || self.requirements.declares(Capability::FloatControls2)) {
                if !allowed.contains(FastMath::ALGEBRAIC) {
                    self.decorate(Target::Whole(id), DecorationKind::NoContraction, []);
                }
            } else if module.float_format_of(inst.inst).is_some() && !self.at_module_level {
                self.requirements.capability(Capability::FloatControls2);
                self.decorate(Target::Whole(id), DecorationKind::FPFastMathMode, [allowed.to_spirv()]);
            }
        }
        if flags
            .denormals()
            .is_some_and(|mode| mode != Denormals::OfEntryPoint && Some(mode) != implied.denormals())
        {
            return Err(Error::unsupported("a denormal mode other than its entry point's in SPIR-V"));
        }
        match (own_rounding(flags, implied), inst.op()) {
            (None, _) => {}
            (Some(mode), tepui_ir::Op::Alu(tepui_ir::AluOp::FConvert) | tepui_ir::Op::Intrinsic(_)) => {
                self.decorate(Target::Whole(id), DecorationKind::FPRoundingMode, [mode as u32]);
            }
            _ => return Err(Error::unsupported("a rounding mode other than its entry point's in SPIR-V")),
        }
        Ok(())
    }
}
