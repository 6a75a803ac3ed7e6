//! The instructions of `OpenCL.std`.
//!
//! A float function is one [`OpenClFunction`], or two if it has a second result. The functions on [integers], the
//! [loads and stores](memory) of vectors, and those that [pick lanes or bits](lanes) become a few plain ops.

mod integers;
mod lanes;
mod memory;

use tepui_ir::{Access, AluOp, Builder, Cursor, Error, Op, OpenClFunction, Type, Value, Values};
use tepui_spirv::opencl::{self, Instruction as Cl, is_opencl_number};

use crate::binary::Result;
use crate::ids::IdKind;
use crate::reader::{Reader, ResultId};

impl Reader<'_> {
    /// Reads an instruction of the set. Returns false, and does nothing, for `printf`.
    #[cold]
    pub(super) fn opencl_std(&mut self, result: ResultId, number: u32, words: &[u32]) -> Result<bool> {
        let op = Cl::from_u32(number)
            .ok_or_else(|| Error::unsupported(format!("instruction {number} of OpenCL.std")))?;
        ensure!(self.flow.function.is_some(), "it must be in a function");
        let value = match op {
            Cl::printf => return Ok(false),
            // It is a hint about a cache, which changes no result.
            Cl::prefetch => self.values(words).map(|_| None)?,
            Cl::fract | Cl::modf | Cl::frexp | Cl::remquo | Cl::lgamma_r | Cl::sincos => {
                Some(self.function_with_pointer(op, words, result.ty)?)
            }
            _ => match (opencl::function(op), memory::Transfer::of(op)) {
                (Some(function), _) => {
                    let operands = self.values(words)?;
                    Some(self.float_function(function, &operands, result.ty)?)
                }
                (_, Some(transfer)) => self.transfer(transfer, words, result.ty)?,
                _ => Some(self.plain_function(op, words, result.ty)?),
            },
        };
        match value {
            Some(value) if self.module.type_of(value) == result.ty => self.bind(result, value)?,
            None if result.ty == Type::VOID => self.ids.define(result.id, IdKind::Nothing).map(drop)?,
            _ => return Err(misfit(op)),
        }
        Ok(true)
    }

    fn float_function(&mut self, function: OpenClFunction, operands: &[Value], ty: Type) -> Result<Value> {
        let types: Vec<_> = operands.iter().map(|&operand| self.module.type_of(operand)).collect();
        function.check(self.module.types(), &types, &[ty])?;
        let op = function.declare(self.module);
        let inst = self.emit(op, operands, &[ty; 2][..function.alu().map_or(1, AluOp::result_count)])?;
        Ok(self.module.results(inst)[0])
    }

    /// Reads a function whose last operand says where to store its second result.
    fn function_with_pointer(&mut self, op: Cl, words: &[u32], ty: Type) -> Result<Value> {
        use OpenClFunction as F;
        let (&pointer, operands) = words.split_last().ok_or_else(|| misfit(op))?;
        let (operands, target) = (self.values(operands)?, self.value_info(pointer)?);
        let pointer = self.cast_to_declared(target)?;
        let stored = self.module.types().bare(self.pointer_type_of(self.module.type_of(pointer))?.pointee);
        let (first, second) = match op {
            Cl::fract => (F::Fract, Some(F::Floor)),
            Cl::frexp => (F::Frexp, Some(F::FrexpExponent)),
            Cl::remquo => (F::Remainder, Some(F::Remquo)),
            Cl::lgamma_r => (F::Lgamma, Some(F::LgammaR)),
            Cl::sincos => (F::Sin, Some(F::Cos)),
            _ => (F::Modf, None),
        };
        let first = self.float_function(first, &operands, ty)?;
        let second = match second {
            Some(function) => self.float_function(function, &operands, stored)?,
            None => self.module.results(self.module.producer(first).expect("it was just built"))[1],
        };
        self.emit(Op::Store(Access::default().with(target.qualifiers)), &[pointer, second], &[])?;
        Ok(first)
    }

    /// Reads a function of values that becomes plain ops.
    fn plain_function(&mut self, op: Cl, words: &[u32], ty: Type) -> Result<Value> {
        let operands = self.values(words)?;
        let mut types = operands.iter().map(|&operand| self.module.type_of(operand)).chain([ty]);
        if !types.all(|ty| is_opencl_number(self.module.types(), ty)) {
            return Err(misfit(op));
        }
        if let Some(alu) = opencl::integer_alu(op) {
            return self.emit_value(alu.into(), &operands, ty);
        }
        let built = self.build(|b| match op {
            Cl::shuffle | Cl::shuffle2 | Cl::select | Cl::bitselect | Cl::cross => {
                lanes::build(b, op, &operands)
            }
            _ => integers::build(b, op, &operands, ty),
        })?;
        built.ok_or_else(|| misfit(op))
    }

    /// Appends what a builder makes to the current region, and checks its types.
    fn build<T>(&mut self, make: impl FnOnce(&mut Builder<'_>) -> T) -> Result<T> {
        let region = self.scopes.region();
        let previous = self.module.last(region);
        let made = make(&mut Builder::new(self.module, Cursor::End(region)));
        let mut next = previous.map_or_else(|| self.module.first(region), |inst| self.module.next(inst));
        while let Some(inst) = next {
            self.module.validate_inst(inst)?;
            if let Some(location) = self.location {
                self.module.set_source_loc(inst, location);
            }
            next = self.module.next(inst);
        }
        Ok(made)
    }
}

fn misfit(op: Cl) -> Error {
    Error::invalid(format!("its operands and result do not fit `{op:?}` of OpenCL.std"))
}

/// Whether the values all have lanes of one width, and as many of them.
fn have_one_shape(b: &Builder<'_>, values: &[Value]) -> bool {
    let shape = |&value: &Value| (b.types().bits(b.type_of(value)), b.types().lanes(b.type_of(value)));
    values.iter().all(|value| shape(value) == shape(&values[0]))
}

/// The values with the bits that they have, as one type.
fn reinterpret_all(b: &mut Builder<'_>, values: &[Value], ty: Type) -> Values {
    values.iter().map(|&value| b.reinterpret(value, ty)).collect()
}
