//! The multiply-add, `A * B + C`.
//!
//! Each invocation computes the components of the result that it holds. For one at `(row, column)` it fetches `A[row][k]` and
//! `B[k][column]` for each `k`, and adds up their products. Components in one row or column share their shuffles.

use tepui_ir::{AluOp, Argument, Error, IntrinsicData, Module, Type, Value, Values};

use super::decode::{Shape, malformed};
use super::distribution::Distribution;

/// SPIR-V's Cooperative Matrix Operands. The three lowest bits say whether A, B and C are signed.
const RESULT_IS_SIGNED: u32 = 0x8;
const SATURATES: u32 = 0x10;
const KNOWN_OPTIONS: u32 = 0x1f;

pub(super) struct Product {
    /// Those of A, B and C.
    shapes: [Shape; 3],
    pub(super) result: Shape,
    options: u32,
    /// The type that it multiplies and adds in.
    working: Type,
}

impl Product {
    pub(super) fn of(
        module: &Module,
        operands: &[Value],
        row: &IntrinsicData,
        result: Shape,
    ) -> Result<Self, Error> {
        let (&[a, b, c], options) = (operands, row.arguments.get(3..).unwrap_or_default()) else {
            return Err(malformed());
        };
        let options = match *options {
            [] => 0,
            [Argument::Literal(options)] if options & !KNOWN_OPTIONS == 0 => options,
            [Argument::Literal(options)] => {
                return Err(Error::unsupported(format!("the cooperative matrix operands {options:#x}")));
            }
            _ => return Err(malformed()),
        };
        let [a, b, c] = [a, b, c].map(|matrix| Shape::of_value(module, matrix));
        let shapes @ [a, b, c] = [a?, b?, c?];
        let outer = (result.rows, result.columns);
        if a.columns != b.rows || (a.rows, b.columns) != outer || (c.rows, c.columns) != outer {
            return Err(malformed());
        }
        let (types, components) = (module.types(), [a, b, c, result].map(|shape| shape.component));
        let working = if components.iter().all(|&ty| types.is_int(ty)) {
            result.component
        } else if components.iter().all(|&ty| types.is_float(ty)) && options == 0 {
            if components.contains(&Type::F64) { Type::F64 } else { Type::F32 }
        } else {
            return Err(Error::unsupported(
                "a multiply-add of float matrices with integer matrices or operands",
            ));
        };
        Ok(Self { shapes, result, options, working })
    }

    pub(super) fn build(&self, d: &mut Distribution, matrices: [Value; 3]) -> Result<Values, Error> {
        let [left, right, addends] = [0, 1, 2].map(|which| self.widened(d, matrices[which], which));
        let (depth, columns) = (self.shapes[0].columns, self.result.columns);
        let (is_float, saturates) = (d.b.types().is_float(self.working), self.options & SATURATES != 0);
        let component = |(slot, &addend): (u32, &Value)| {
            let number = d.dealt(slot, self.result.count());
            let (row, column) = d.divide(number, columns);
            let row_start = d.times(row, depth);
            // Only the addition of C saturates, so it must come last.
            let mut sum = if saturates { d.b.const_zero(self.working) } else { addend };
            for k in 0..depth {
                let (x, y) = (d.fetch(&left, row_start.plus(k))?, d.fetch(&right, column.plus(k * columns))?);
                sum = if is_float {
                    d.b.fma(x, y, sum)
                } else {
                    let product = d.b.imul(x, y);
                    d.b.iadd(sum, product)
                };
            }
            Ok(if saturates {
                let add = if self.options & RESULT_IS_SIGNED != 0 { AluOp::SAddSat } else { AluOp::UAddSat };
                d.b.value(add, &[sum, addend])
            } else if self.working != self.result.component {
                d.b.fconvert(sum, self.result.component)
            } else {
                sum
            })
        };
        (0..).zip(&addends).map(component).collect()
    }

    /// This invocation's components of A, B or C, as the working type.
    fn widened(&self, d: &mut Distribution, matrix: Value, which: usize) -> Values {
        let (shape, b) = (self.shapes[which], &mut *d.b);
        let widen = |slot| match b.part(matrix, slot) {
            component if shape.component == self.working => component,
            component if b.types().is_float(self.working) => b.fconvert(component, self.working),
            component if self.options >> which & 1 == 1 => b.sign_extend(component, self.working),
            component => b.zero_extend(component, self.working),
        };
        (0..shape.length(d.size)).map(widen).collect()
    }
}
