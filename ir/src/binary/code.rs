//! Regions and instructions, in program order.
//!
//! ```text
//! region      = count, type of each parameter, count, instructions
//! instruction = head, [op], [other operands], [count, types of other results], [flags], [location], [count, regions]
//! head        = number of the op, shape, type of the first result, first operand, second operand
//! ```
//!
//! Only a construct has regions, and each region of a `switch` starts with its [`Case`]. Results are numbered after
//! their instruction's operands, so an operand can name only what comes before it.
//!
//! Most instructions are a head alone. That is always five numbers, with 0 for a result or an operand that is not
//! there, so the decoder can usually take it as five bytes at once.
//!
//! Few ops differ, even with their fields: most loads are alike, and so are the derefs of one variable. So ops are
//! numbered from 1, and each is spelled out only where it first appears, after a head that has 0 for its number.
//!
//! The *shape* says which parts an instruction has. It fits a byte for up to seven operands.
//!
//! | Bits | Hold |
//! |---|---|
//! | 0 and 1 | Whether it has a result, and whether it has more than one |
//! | 2 and 3 | Whether it has flags, and whether it has a source location |
//! | 4 and up | The count of operands |
//!
//! Both directions recurse once for each level of nesting. The functions that recurse hold little, so that the deepest
//! code fits a small stack.

use super::Result;
use super::schema::InstFlags;
use super::state::{Decoder, Encoder};
use super::wire::Wire;
use crate::module::Appender;
use crate::{Case, Inst, InstView, Op, Region, Type, limits};

/// In the place of the number of an op that is spelled out after the head.
const NEW_OP: usize = 0;
/// How many operands are in the head.
const HEAD_OPERANDS: usize = 2;

const HAS_RESULT: usize = 1;
const HAS_MORE_RESULTS: usize = 1 << 1;
const HAS_FLAGS: usize = 1 << 2;
const HAS_LOCATION: usize = 1 << 3;
const OPERAND_COUNT_SHIFT: u32 = 4;

records! {
    Case { values; 0 default }
}

impl Encoder<'_> {
    pub(super) fn region(&mut self, region: Region) {
        let module = self.module;
        self.output.count(module.parameters(region).len());
        for &parameter in module.parameters(region) {
            module.type_of(parameter).write(self);
            self.add_function_value(parameter);
        }
        self.output.count(module.insts(region).count());
        for view in module.views(region) {
            self.instruction(view);
            view.results().iter().for_each(|&result| self.add_function_value(result));
            if view.op().is_construct() {
                self.regions_of(view);
            }
        }
    }

    fn regions_of(&mut self, construct: InstView<'_>) {
        self.constructs.push(construct.inst);
        self.output.count(construct.regions().len());
        for &region in construct.regions() {
            if *construct.op() == Op::Switch {
                self.module.case(region).write(self);
            }
            self.region(region);
        }
        self.constructs.pop();
    }

    /// Writes an instruction without its regions, and does not number its results.
    #[inline(never)]
    pub(super) fn instruction(&mut self, view: InstView<'_>) {
        let (module, results) = (self.module, view.results());
        let flags = Some(InstFlags::from(view.flags())).filter(|&flags| flags != InstFlags::default());
        let location = module.source_loc(view.inst);
        let op_number = self.numbers.ops.get(*view.op());
        self.output.count(op_number.map_or(NEW_OP, |number| number as usize + 1));
        self.output.count(
            view.operand_count() << OPERAND_COUNT_SHIFT
                | location.map_or(0, |_| HAS_LOCATION)
                | flags.map_or(0, |_| HAS_FLAGS)
                | results.get(1).map_or(0, |_| HAS_MORE_RESULTS)
                | results.first().map_or(0, |_| HAS_RESULT),
        );
        results.first().map_or(Type::VOID, |&result| module.type_of(result)).write(self);
        let mut operands = view.iter_operands();
        for _ in 0..HEAD_OPERANDS {
            match operands.next() {
                Some(operand) => self.unresolved_value(operand),
                None => self.output.number(0),
            }
        }
        if op_number.is_none() {
            view.op().write(self);
            self.numbers.ops.add(*view.op());
        }
        operands.for_each(|operand| self.unresolved_value(operand));
        if let [_, others @ ..] = results
            && !others.is_empty()
        {
            self.output.count(others.len());
            others.iter().for_each(|&result| module.type_of(result).write(self));
        }
        flags.inspect(|flags| flags.write(self));
        location.inspect(|location| location.write(self));
    }
}

impl Decoder<'_> {
    /// Fills an empty region.
    pub(super) fn region(&mut self, region: Region) -> Result<()> {
        self.parameters(region)?;
        let mut left = self.input.count()?;
        while let Some(construct) = self.instructions_up_to_construct(region, &mut left)? {
            let has_room = self.tables.constructs.len() < limits::CONSTRUCT_DEPTH;
            self.input.require(has_room, "constructs nest too deeply")?;
            self.tables.constructs.push(construct);
            for _ in 0..self.input.count()? {
                let inner = self.add_region(construct)?;
                self.region(inner)?;
            }
            self.tables.constructs.pop();
        }
        Ok(())
    }

    fn parameters(&mut self, region: Region) -> Result<()> {
        for _ in 0..self.value_count()? {
            let ty = self.read()?;
            self.module.add_parameter(region, ty);
        }
        Ok(())
    }

    fn add_region(&mut self, construct: Inst) -> Result<Region> {
        let region = self.module.add_region(construct);
        if let Op::Switch = self.module.op(construct) {
            let case = self.read()?;
            self.module.set_case(region, case);
        }
        Ok(region)
    }

    /// The length of a list of results or parameters.
    pub(super) fn value_count(&mut self) -> Result<usize> {
        let count = self.input.count()?;
        self.input.require(count < limits::LIST_LENGTH, "too many results or parameters").map(|()| count)
    }

    /// Appends instructions until none is `left`, or one is a construct. It gives that, whose regions come next.
    #[inline(never)]
    fn instructions_up_to_construct(&mut self, region: Region, left: &mut usize) -> Result<Option<Inst>> {
        let mut appender = Appender::new(self.module, region);
        let construct = loop {
            let Some(fewer) = left.checked_sub(1) else { break None };
            *left = fewer;
            let [op, shape, ty, first, second] = self.input.indices()?;
            let (op, ty) = (self.op_number(op)?, self.first_result_type(shape, ty)?);
            let operands = match shape >> OPERAND_COUNT_SHIFT {
                0 => self.module.pack_operands(&[]),
                1 => self.module.pack_operands(&[self.value(first)?]),
                2 => self.module.pack_operands(&[self.value(first)?, self.value(second)?]),
                count => {
                    self.operands(count, [first, second])?;
                    self.module.pack_operands(&self.tables.operands)
                }
            };
            let op = self.numbered_op(op)?;
            let inst = appender.append(self.module, op, operands, ty);
            if shape & (HAS_MORE_RESULTS | HAS_FLAGS | HAS_LOCATION) != 0 {
                self.more_results(inst, shape)?;
                self.flags_and_location(inst, shape)?;
            }
            if op.is_construct() {
                break Some(inst);
            }
        };
        appender.finish(self.module);
        Ok(construct)
    }

    /// The op with the number that a head gives.
    #[inline(always)]
    fn op(&mut self, number: usize) -> Result<Op> {
        let number = self.op_number(number)?;
        self.numbered_op(number)
    }

    /// The number of an instruction's op, which is read now if it is new.
    #[inline(always)]
    fn op_number(&mut self, number: usize) -> Result<usize> {
        if number == NEW_OP { self.new_op() } else { Ok(number) }
    }

    #[inline(never)]
    fn new_op(&mut self) -> Result<usize> {
        let op = self.read()?;
        self.tables.ops.push(op);
        Ok(self.tables.ops.len())
    }

    #[inline(always)]
    fn numbered_op(&self, number: usize) -> Result<Op> {
        self.tables.ops.get(number - 1).copied().ok_or_else(|| self.input.malformed("it names an unknown op"))
    }

    #[inline(always)]
    fn first_result_type(&self, shape: usize, number: usize) -> Result<Option<Type>> {
        if shape & HAS_RESULT != 0 { self.ty(number).map(Some) } else { Ok(None) }
    }

    /// Puts all of an instruction's operands in [`Tables::operands`](super::state::Tables::operands).
    #[inline(never)]
    fn operands(&mut self, count: usize, [first, second]: [usize; HEAD_OPERANDS]) -> Result<()> {
        match count {
            0 => self.read_operands(&[], 0),
            1 => self.read_operands(&[self.value(first)?], 0),
            _ => self.read_operands(&[self.value(first)?, self.value(second)?], count - HEAD_OPERANDS),
        }
    }

    fn more_results(&mut self, inst: Inst, shape: usize) -> Result<()> {
        if shape & HAS_MORE_RESULTS != 0 {
            for _ in 0..self.value_count()? {
                let ty = self.read()?;
                self.module.add_result(inst, ty);
            }
        }
        Ok(())
    }

    fn flags_and_location(&mut self, inst: Inst, shape: usize) -> Result<()> {
        if shape & HAS_FLAGS != 0 {
            let flags: InstFlags = self.read()?;
            self.module.set_flags(inst, flags.into());
        }
        if shape & HAS_LOCATION != 0 {
            let location = self.read()?;
            self.module.set_source_loc(inst, location);
        }
        Ok(())
    }

    /// Fills in a module-level instruction, which the outline has made with its results.
    #[inline(never)]
    pub(super) fn module_level_instruction(&mut self, inst: Inst) -> Result<()> {
        let [op, shape, ty, first, second] = self.input.indices()?;
        let (op, mut types) = (self.op(op)?, Vec::from_iter(self.first_result_type(shape, ty)?));
        self.operands(shape >> OPERAND_COUNT_SHIFT, [first, second])?;
        // The outline has claimed these already.
        let more = if shape & HAS_MORE_RESULTS != 0 { self.input.index()? } else { 0 };
        for _ in 0..more {
            types.push(self.read()?);
        }
        let fits = !op.is_construct() && types.len() == self.module.results(inst).len();
        self.input.require(fits, "a module-level instruction differs from its outline")?;
        self.module.set_op(inst, op);
        self.module.set_operands(inst, &self.tables.operands);
        for (index, ty) in types.into_iter().enumerate() {
            self.module.set_type(self.module.results(inst)[index], ty);
        }
        self.flags_and_location(inst, shape)
    }
}
