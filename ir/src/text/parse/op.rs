//! Parses an op with its operands and attributes. `print/op.rs` is the inverse.

use super::{Parser, Result, SymbolValue};
use crate::text::spelling::NON_UNIFORM_ACCESS;
use crate::{
    Access, Addressing, Alignment, AluOp, Atomic, AtomicOp, BuiltIn, Denormals, Derivative, Flags, Image,
    ImageOp, Inst, Io, IoOp, Location, Mode, Module, Op, Qualifiers, Region, Rounding, Scan, Scope,
    Semantics, Shuffle, Site, SiteData, Slot, Subgroup, SubgroupOp, Value,
};

/// An instruction, without its results and regions.
pub(super) struct ParsedInst {
    pub(super) op: Op,
    pub(super) operands: Vec<Value>,
    flags: Flags,
    location: Option<Location>,
}

impl ParsedInst {
    pub(super) fn new(op: Op) -> Self {
        Self { op, operands: Vec::new(), flags: Flags::empty(), location: None }
    }

    pub(super) fn annotate(self, module: &mut Module, inst: Inst) {
        module.set_flags(inst, module.flags(inst) | self.flags);
        if let Some(location) = self.location {
            module.set_location(inst, location);
        }
    }
}

fn relaxed(name: &str) -> Option<Atomic> {
    AtomicOp::from_name(name).map(|op| Atomic::new(op, Scope::Device, Semantics::empty()))
}

/// The op of a family, whose name holds its fields. Attributes fill in the rest.
fn family_member(name: &str) -> Option<Op> {
    Some(match name.split_once('.').unwrap_or((name, "")) {
        ("break_if", "") => Op::BreakIf(true),
        ("break_unless", "") => Op::BreakIf(false),
        ("atomic", op) => Op::Atomic(relaxed(op)?),
        ("image", op) => Op::Image(Image::new(ImageOp::from_name(op)?)),
        ("derivative", axis) => Op::Derivative(Derivative::from_name(axis)?),
        ("subgroup", rest) => Op::Subgroup(match rest.split_once('.') {
            None => Subgroup::Basic(SubgroupOp::from_name(rest)?),
            Some(("ballot_count", scan)) => Subgroup::BallotCount(Scan::from_name(scan)?),
            Some((op, scan)) => Subgroup::Combine(AluOp::from_name(op)?, Scan::from_name(scan)?),
        }),
        _ => Op::Alu(AluOp::from_name(name)?),
    })
}

impl Parser<'_> {
    pub(super) fn operation(&mut self, region: Region) -> Result<ParsedInst> {
        let mut operation = ParsedInst::new(self.op_head(region)?);
        match operation.op {
            Op::Call(_) | Op::Intrinsic(_) => operation.operands = self.optional_list(Self::operand)?,
            Op::Loop => return Ok(operation),
            Op::SystemValue(_) => {}
            op => {
                let has_led = op.variable().is_some() || self.tokens[self.at - 1].text.starts_with('^');
                let is_over = self.at_line_start() || matches!(self.ahead(0), "[" | "{" | "}");
                let mut more = if has_led { self.eat(",") } else { !is_over };
                while more {
                    operation.operands.push(self.operand()?);
                    more = self.eat(",");
                }
            }
        }
        if let Op::Extract(index) | Op::Insert(index) | Op::DerefStruct(index) = &mut operation.op {
            let last = operation.operands.pop().and_then(|last| self.module.as_bits(last)?.try_into().ok());
            *index =
                last.ok_or_else(|| self.error_at(self.at - 1, "the last operand must be a fixed index"))?;
        }
        self.op_attributes(&mut operation).map(|()| operation)
    }

    fn op_head(&mut self, region: Region) -> Result<Op> {
        if self.at_symbol("#") {
            let pick = |meaning| {
                if let SymbolValue::Intrinsic(row) = meaning { Some(Op::Intrinsic(row)) } else { None }
            };
            return self.lookup("#", "an intrinsic", pick);
        }
        let start = self.at;
        let name = self.word("an instruction", Some)?;
        if let Some(op) = Op::parse(name, self)? {
            Ok(op)
        } else if let Some(atomic) = name.strip_prefix("atomic_at.").and_then(relaxed) {
            Ok(Op::AtomicAt(self.site()?, atomic))
        } else if let Some(op) = name.strip_prefix("io.").and_then(IoOp::from_name) {
            Ok(Op::Io(Io::new(op, self.variable()?, Slot::Location(0))))
        } else if name == "yield" {
            let around =
                self.module.construct_of(region).filter(|&around| self.module.op(around) != Op::Loop);
            let misplaced = "`yield` must end a region of an `if`, `switch` or `block`";
            around.map(Op::Break).ok_or_else(|| self.error_at(start, misplaced))
        } else {
            family_member(name).ok_or_else(|| self.error_at(start, format!("there is no op `{name}`")))
        }
    }

    pub(crate) fn site(&mut self) -> Result<Site> {
        let addressing = self.word("`offset`, `indexed` or `global`", Addressing::from_name)?;
        let mode = self.word("a mode", Mode::from_name)?;
        let variables = self.optional_list(Self::variable)?;
        let mut site = SiteData::new(mode, addressing, variables);
        if self.eat("member") {
            site.members = self.optional_list(Self::number::<u32>)?;
        }
        self.keyed("plus", &mut site.immediate, Self::number::<i32>)?;
        Ok(self.module.site(site))
    }

    pub(super) fn op_attributes(&mut self, operation: &mut ParsedInst) -> Result<()> {
        self.attributes(|p| {
            // `invariant` is a flag of instructions too, but on an input or an output it is the variable's.
            let _ = matches!(operation.op, Op::Io(_)) && p.op_attribute(&mut operation.op)?
                || p.inst_flag(&mut operation.flags)?
                || p.keyed("at", &mut operation.location, Self::location)?
                || p.op_attribute(&mut operation.op)?;
            Ok(())
        })
    }

    /// Takes one of an instruction's flags, or one of their fields, and says whether there was one.
    pub(super) fn inst_flag(&mut self, flags: &mut Flags) -> Result<bool> {
        if self.eat("allow") {
            *flags = flags.with_fast_math(self.in_parentheses(Self::flag_set)?);
        } else if self.eat("rounding") {
            *flags = flags.with_rounding(Some(
                self.in_parentheses(|p| p.word("a rounding mode", Rounding::from_name))?,
            ));
        } else if self.eat("denormals") {
            *flags = flags.with_denormals(Some(
                self.in_parentheses(|p| p.word("a denormal mode", Denormals::from_name))?,
            ));
        } else {
            return Ok(self.flag(flags));
        }
        Ok(true)
    }

    /// Takes an attribute that fills in part of `op`, and says whether there was one.
    fn op_attribute(&mut self, op: &mut Op) -> Result<bool> {
        Ok(match op {
            Op::Shuffle(shuffle) if self.eat("lanes") => {
                self.lanes().map(|lanes| *shuffle = lanes).map(|()| true)?
            }
            Op::SpecConstant(id) => self.keyed("id", id, Self::number::<u32>)?,
            Op::BufferSize(_, granule) => self.keyed("granule", granule, Self::number::<u32>)?,
            Op::DerefCast(alignment) => self.keyed("align", alignment, Self::alignment)?,
            Op::Load(access) | Op::Store(access) => self.access(access)?,
            Op::LoadAt(_, access) | Op::StoreAt(_, access) | Op::PointerAt(_, access) => {
                self.access(access)?
            }
            Op::Copy(target, source) => self.side("target", target)? || self.side("source", source)?,
            Op::Atomic(atomic) | Op::AtomicAt(_, atomic) => {
                self.keyed("scope", &mut atomic.scope, Self::scope_name)?
                    || self.keyed("semantics", &mut atomic.semantics, Self::flag_set::<Semantics>)?
                    || self.keyed("failure", &mut atomic.failure, Self::flag_set::<Semantics>)?
                    || self.access(&mut atomic.access)?
            }
            Op::Barrier(barrier) => {
                self.keyed("execution", &mut barrier.execution, Self::scope_name)?
                    || self.keyed("scope", &mut barrier.scope, Self::scope_name)?
                    || self.keyed("semantics", &mut barrier.semantics, Self::flag_set::<Semantics>)?
                    || self.tags(&mut barrier.tags)?
            }
            Op::Io(io) => self.io_attribute(io)?,
            Op::Image(image) => {
                let words = [
                    ("compare", &mut image.compare),
                    ("project", &mut image.project),
                    ("sparse", &mut image.sparse),
                ];
                words.into_iter().find(|(word, _)| self.eat(word)).map(|(_, holds)| *holds = true).is_some()
                    || self.keyed("options", &mut image.options, Self::flag_set::<crate::ImageOperands>)?
            }
            _ => false,
        })
    }

    fn io_attribute(&mut self, io: &mut Io) -> Result<bool> {
        let mut slot = io.slot();
        let found = self.keyed("location", &mut slot, |p| p.number().map(Slot::Location))?
            || self.keyed("built_in", &mut slot, |p| p.built_in().map(Slot::BuiltIn))?
            || self.keyed("component", &mut io.component, Self::number::<u8>)?
            || self.keyed("span", &mut io.span, Self::number::<u16>)?
            || self.flag(&mut io.flags);
        *io = io.at(slot);
        Ok(found)
    }

    pub(crate) fn built_in(&mut self) -> Result<BuiltIn> {
        self.registered("a built-in", BuiltIn::from_name, BuiltIn)
    }

    fn lanes(&mut self) -> Result<Shuffle> {
        let start = self.at;
        let lanes = self.optional_list(|p| if p.eat("_") { Ok(Shuffle::UNDEFINED) } else { p.number() })?;
        let too_long =
            || self.error_at(start, format!("a shuffle picks at most {} lanes", Shuffle::MAX_LANES));
        Shuffle::new(&lanes).ok_or_else(too_long)
    }

    fn side(&mut self, key: &str, access: &mut Access) -> Result<bool> {
        let found = self.eat(key);
        if found {
            self.optional_list(|p| p.known("an attribute of an access", |p| p.access(access).map(drop)))?;
        }
        Ok(found)
    }

    fn access(&mut self, access: &mut Access) -> Result<bool> {
        Ok(self.qualifier(&mut access.qualifiers)
            || self.keyed("visibility", &mut access.scope, Self::scope_name)?
            || self.keyed("align", &mut access.alignment, Self::alignment)?
            || self.tags(&mut access.tags)?)
    }

    fn tags(&mut self, tags: &mut crate::Tags) -> Result<bool> {
        let (start, found) = (self.at, self.eat("tags"));
        if found {
            let names = self.optional_list(Self::string)?;
            let too_many = "a module can have at most 255 combinations of tags";
            *tags = self.module.tags(names).ok_or_else(|| self.error_at(start, too_many))?;
        }
        Ok(found)
    }

    pub(super) fn qualifier(&mut self, qualifiers: &mut Qualifiers) -> bool {
        let is_non_uniform = self.eat(NON_UNIFORM_ACCESS);
        if is_non_uniform {
            *qualifiers |= Qualifiers::NON_UNIFORM;
        }
        is_non_uniform || self.flag(qualifiers)
    }

    fn scope_name(&mut self) -> Result<Scope> {
        self.word("a scope, such as `workgroup`", Scope::from_name)
    }

    fn alignment(&mut self) -> Result<Alignment> {
        let (start, multiple) = (self.at, self.number::<u32>()?);
        if !multiple.is_power_of_two() {
            return Err(self.error_at(start, "an alignment is a power of two"));
        }
        Ok(Alignment::new(multiple, if self.eat(",") { self.number()? } else { 0 }))
    }
}
