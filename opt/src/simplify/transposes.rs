//! Recognizes a factor of a matrix product that has been transposed lane by lane, as Slang does to each matrix that it loads.
//!
//! ```text
//! %a0 = extract %a, 0    %a1 = extract %a, 1
//! %b0 = extract %b, 0    %b1 = extract %b, 1        %rows = construct %a, %b
//! %left = construct %a0, %b0                   =>   %m = transpose %rows
//! %right = construct %a1, %b1                       %p = matmul %v, %m
//! %m = construct %left, %right
//! %p = matmul %v, %m
//! ```
//!
//! A rule then folds the `transpose` into the product. Only factors are looked at, since the legalizer expands a `transpose`
//! into just this shape, and would have to do so again.

use tepui_ir::{AluOp, Module, Op, Value, Values};

use super::{CurrentInst, Rewrite, Simplifier};

impl Simplifier<'_> {
    #[inline(never)]
    pub(super) fn transposed_factor(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        let mut operands = current.operands.clone();
        let (side, rows) = (0..2).find_map(|side| Some((side, rows_of(self.module, operands[side])?)))?;
        let (row_type, ty) = (self.module.type_of(rows[0]), self.module.type_of(operands[side]));
        let transposed_type = self.module.types_mut().matrix(row_type, rows.len() as u32);
        let transposed = self.emit(current.inst, Op::Construct, &rows, transposed_type);
        operands[side] = self.emit(current.inst, AluOp::Transpose, &[transposed], ty);
        Rewrite::inst(AluOp::MatMul, operands)
    }
}

/// The vectors that are the rows of a matrix, if it was built from their lanes.
fn rows_of(module: &Module, matrix: Value) -> Option<Values> {
    let parts_of =
        |value| module.produced_by(value).filter(|(op, _)| *op == Op::Construct).map(|(_, parts)| parts);
    let types = module.types();
    let columns = types.is_matrix(module.type_of(matrix)).then(|| parts_of(matrix))??;
    let sources_of = |column: Value, lane: u32| -> Option<Values> {
        let cells =
            parts_of(column).filter(|cells| cells.len() == types.lanes(module.type_of(column)) as usize)?;
        let source = |&cell: &Value| {
            let [row] = module.operands_if(module.producer(cell)?, Op::Extract(lane))?;
            let ty = module.type_of(row);
            (types.is_vector(ty) && types.lanes(ty) as usize == columns.len()).then_some(row)
        };
        cells.iter().map(source).collect()
    };
    let rows = sources_of(columns[0], 0)?;
    columns
        .iter()
        .zip(0..)
        .skip(1)
        .all(|(&column, lane)| sources_of(column, lane).as_ref() == Some(&rows))
        .then_some(rows)
}
