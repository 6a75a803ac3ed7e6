//! Meanings that the caller gives to intrinsics.

use std::collections::BTreeMap;
use std::fmt;

use tepui_ir::eval::OwnOp;
use tepui_ir::{IntrinsicData, OpenClFunction, PreambleAccess};

use super::device::DeviceHost;
use crate::error::{Fault, InvocationId};
use crate::machine::state::ThreadState;
use crate::memory::{ByteRange, Cell, Memory, low_bits};
use crate::program::pointer;
use crate::program::step::Request;

type Meaning<'a> = Box<dyn FnMut(&mut Call<'_, '_>) -> Result<(), CallError> + 'a>;

/// What intrinsics do, by name. Reaching one that has no meaning is an error, unless it is from a `NonSemantic` set.
///
/// ```
/// let mut intrinsics = tepui_exec::Intrinsics::new();
/// intrinsics.define("driver.byte_swap", |call| {
///     let word = call.operand(0)[0] as u32;
///     call.set_result(0, &[word.swap_bytes().into()]);
///     Ok(())
/// });
/// ```
#[derive(Default)]
pub struct Intrinsics<'a> {
    by_name: BTreeMap<String, Meaning<'a>>,
    ops: Vec<&'a OwnOp>,
}

impl<'a> Intrinsics<'a> {
    /// No meanings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives an intrinsic its meaning, for one invocation at a time.
    pub fn define(
        &mut self,
        name: impl Into<String>,
        meaning: impl FnMut(&mut Call<'_, '_>) -> Result<(), CallError> + 'a,
    ) -> &mut Self {
        self.by_name.insert(name.into(), Box::new(meaning));
        self
    }

    /// Gives a driver's own ops the meanings that they have for the constant folder.
    pub fn define_ops(&mut self, ops: &[&'a OwnOp]) -> &mut Self {
        self.ops.extend(ops);
        self
    }

    pub(super) fn call<'p>(
        &mut self,
        device: &mut DeviceHost<'p>,
        state: &mut ThreadState,
        row: &'p IntrinsicData,
    ) -> Result<(), Fault> {
        let request = state.request(device.program);
        if let Some(access) = PreambleAccess::of(row) {
            return super::preamble::execute(&mut device.preamble, state, request, access);
        }
        for &result in &request.results {
            state.set_undefined(result);
        }
        let mut call = Call { device, state, row, request, saw_undefined: false };
        if let Some(op) = self.ops.iter().find(|op| op.has_row(row)) {
            return call.evaluate(op);
        }
        match self.by_name.get_mut(&*row.name) {
            Some(meaning) => meaning(&mut call).map_err(|error| error.0),
            None if row.is_non_semantic() => Ok(()),
            None => match OpenClFunction::of_row(row) {
                Some(function) => {
                    let (module, inst) = (call.device.program.module, call.inst());
                    Ok(super::opencl_std::execute(module, inst, function, call.state, request)?)
                }
                None => Err(Fault::unsupported(format!("running the intrinsic `{}`", &*row.name))),
            },
        }
    }
}

impl fmt::Debug for Intrinsics<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.by_name.keys()).entries(self.ops.iter().map(|op| op.name())).finish()
    }
}

/// What stops an intrinsic: a bad access, or an error of the caller's own. The run adds the instruction.
#[derive(Debug)]
pub struct CallError(Fault);

impl From<tepui_ir::Error> for CallError {
    fn from(error: tepui_ir::Error) -> Self {
        Self(error.into())
    }
}

/// One invocation's call of an intrinsic.
///
/// Values are lists of words: one for each lane, or four, low word first, for an integer of more than 64 bits.
/// The parts of an aggregate come in order. Once the call has read an undefined value, whatever it gives or stores
/// is undefined. So is a result that it does not set.
///
/// # Panics
///
/// Its methods panic on an operand or a result that the instruction lacks, and on a size of more than 8.
#[derive(Debug)]
pub struct Call<'c, 'p> {
    device: &'c mut DeviceHost<'p>,
    state: &'c mut ThreadState,
    row: &'p IntrinsicData,
    request: &'p Request,
    saw_undefined: bool,
}

impl Call<'_, '_> {
    /// The intrinsic's row, with its fixed arguments.
    pub fn row(&self) -> &IntrinsicData {
        self.row
    }

    /// The instruction, from which the module gives the types.
    pub fn inst(&self) -> tepui_ir::Inst {
        self.device.program.origins[self.state.next].0
    }

    /// The invocation that calls it.
    pub fn invocation(&self) -> InvocationId {
        self.state.id
    }

    /// An operand's words.
    pub fn operand(&mut self, index: usize) -> Vec<u64> {
        let cells = self.state.cells(self.request.operands[index]);
        self.saw_undefined |= cells.iter().any(|cell| cell.undefined != 0);
        cells.iter().map(|cell| cell.bits).collect()
    }

    /// Sets a result's words. Those of a number or a vector are cut to its width.
    pub fn set_result(&mut self, index: usize, words: &[u64]) {
        let span = self.request.results[index];
        for ((cell, &word), index) in self.state.registers[span.range()].iter_mut().zip(words).zip(0..) {
            *cell =
                Cell::of(word, if span.bits == 0 { u64::MAX } else { span.mask(index) }, !self.saw_undefined);
        }
    }

    /// Reads `size` bytes at `offset` from the pointer that is the operand at `index`.
    pub fn load(&mut self, index: usize, offset: i64, size: u8) -> Result<u64, CallError> {
        let range = self.scalar_at(index, offset, size)?;
        let cell = match range.memory {
            Memory::Private => self.state.private.read(range.offset, size),
            _ => self.device.load(range),
        };
        self.saw_undefined |= cell.undefined != 0;
        Ok(cell.bits)
    }

    /// Writes `size` bytes at `offset` from the pointer that is the operand at `index`.
    pub fn store(&mut self, index: usize, offset: i64, size: u8, bits: u64) -> Result<(), CallError> {
        let range = self.scalar_at(index, offset, size)?;
        self.device.program.check_writable(range.memory).map_err(CallError)?;
        let cell = Cell::of(bits, low_bits(8 * u32::from(size)), !self.saw_undefined);
        match range.memory {
            Memory::Private => self.state.private.write(range.offset, size, cell),
            _ if self.state.is_helper => {}
            _ => self.device.store(self.state.next, range, cell),
        }
        Ok(())
    }

    /// Runs a driver's own op. A lane of the result is undefined if that lane of an operand is.
    fn evaluate(&mut self, op: &OwnOp) -> Result<(), Fault> {
        let (module, inst) = (self.device.program.module, self.inst());
        let types: Vec<_> = module.iter_operands(inst).map(|operand| module.type_of(operand)).collect();
        let evaluator = op.evaluator(module.types(), &types, module.type_of(module.result(inst)));
        let evaluator =
            evaluator.ok_or_else(|| Fault::unsupported(format!("`{}` on more than 64 bits", op.name())))?;
        let result = self.request.results[0];
        for lane in 0..result.len {
            let (mut words, mut is_defined) = ([0; 4], true);
            for (word, &operand) in words.iter_mut().zip(&self.request.operands) {
                let cell = self.state.cells(operand)[lane];
                (*word, is_defined) = (cell.bits, is_defined && cell.undefined == 0);
            }
            if let Some(bits) = is_defined.then(|| evaluator.lane(words)).flatten() {
                self.state.registers[result.start + lane] = Cell::new(bits);
            }
        }
        Ok(())
    }

    fn scalar_at(&self, index: usize, offset: i64, size: u8) -> Result<ByteRange, CallError> {
        let pointer = pointer::moved(self.state.cells(self.request.operands[index])[0], offset);
        let (memory, offset) = self.device.program.bounded(pointer, size.into()).map_err(CallError)?;
        Ok(ByteRange { memory, offset, size })
    }
}
