//! Expands the operations that work across lanes: reductions, geometric functions, matrices and computed lane
//! indices.
//!
//! ```text
//! %d: f32 = dot %a, %b  // vec2<f32>  =>  %products = fmul %a, %b
//!                                         %d = fadd (extract %products, 0), (extract %products, 1)
//! ```
//!
//! Each operation is replaced by its defining formula. A matrix operation becomes operations on its columns, and a
//! computed lane index becomes a chain of selects. The vector operations in a formula are split later, if the target
//! needs that. For a target that splits all of them, the commonest formulas are built of scalars at once.

use smallvec::SmallVec;
use tepui_ir::{AluOp, FastMath, Type, Value, Values};

use super::rewrite::{Operation, Outcome, Rewriter};
use super::widen::Extension;
use super::{Features, floats};

pub(super) fn rewrite(r: &mut Rewriter, alu: &Operation) -> Outcome {
    use AluOp::*;
    let (types, first) = (r.types(), r.type_of(alu.operands[0]));
    let lanes = types.lanes(first);
    let lacks_arithmetic = floats::lacks_arithmetic(r, alu);
    let is_lacking = r.rules.lacks(types, first) || lacks_arithmetic;
    let is_split =
        |feature| is_lacking || (types.is_vector(first) && (r.wants(feature) || r.choice.lanes < lanes));
    let has_matrix = types.is_matrix(first) || matches!(alu.op, MatMul | OuterProduct);
    match alu.op {
        _ if has_matrix && (r.wants(Features::MATRICES) || lacks_arithmetic) => matrix(r, alu).into(),
        _ if has_matrix => Outcome::Kept,
        Scale if is_split(Features::SCALARIZE_ARITHMETIC) => {
            scale(r, alu.operands[0], alu.operands[1]).into()
        }
        LaneAt | WithLaneAt => lane_at(r, alu),
        Dot | Length | Distance | Cross | Normalize | FaceForward | Reflect | Refract => {
            let of_one_lane =
                if alu.op == Dot { Features::SINGLE_LANE_REDUCTIONS } else { Features::FLOAT_FORMULAS };
            let is_single = lanes == 1 && r.wants(of_one_lane);
            if is_single || is_split(Features::SCALARIZE_REDUCTIONS) {
                geometric(r, alu).into()
            } else {
                Outcome::Kept
            }
        }
        op => {
            let Some(combiner) = op.combiner() else { return Outcome::Kept };
            if lanes == 1 && r.wants(Features::SINGLE_LANE_REDUCTIONS) {
                return r.reinterpret(alu.operands[0], alu.results[0]).into();
            }
            let is_wanted = r.wants(Features::REDUCTIONS) && !matches!(op, Any | All);
            if is_wanted || is_split(Features::SCALARIZE_REDUCTIONS) {
                fold_lanes(r, combiner, alu.operands[0]).into()
            } else {
                Outcome::Kept
            }
        }
    }
}

fn fold_lanes(r: &mut Rewriter, combiner: AluOp, vector: Value) -> Value {
    let lanes = r.lanes_of(vector);
    lanes[1..].iter().fold(lanes[0], |total, &lane| r.value(combiner, &[total, lane]))
}

/// The product of each lane of `a` with that of `b`, or with `b` itself if it is a scalar.
fn lane_products(r: &mut Rewriter, a: Value, b: Value) -> Values {
    let (ty, mut products) = (r.type_of(a), Values::new());
    let scalar = r.types().scalar(ty);
    for lane in 0..r.types().lanes(ty) {
        let factors = [r.lane(a, lane), r.lane(b, lane)];
        products.push(r.typed(AluOp::FMul, &factors, scalar));
    }
    products
}

fn scale(r: &mut Rewriter, vector: Value, factor: Value) -> Value {
    if r.is_scalar_target {
        let products = lane_products(r, vector, factor);
        return r.gather(r.type_of(vector), &products);
    }
    let factor = r.broadcast_like(factor, vector);
    r.fmul(vector, factor)
}

fn dot(r: &mut Rewriter, a: Value, b: Value) -> Value {
    if r.is_scalar_target {
        let products = lane_products(r, a, b);
        return products[1..].iter().fold(products[0], |sum, &product| r.fadd(sum, product));
    }
    let products = r.fmul(a, b);
    fold_lanes(r, AluOp::FAdd, products)
}

fn length(r: &mut Rewriter, vector: Value) -> Value {
    if r.types().lanes(r.type_of(vector)) == 1 {
        let lane = r.lane(vector, 0);
        return r.fabs(lane);
    }
    let square = dot(r, vector, vector);
    r.sqrt(square)
}

/// Each is the formula that defines it in GLSL.
fn geometric(r: &mut Rewriter, alu: &Operation) -> Value {
    let (a, ty) = (alu.operands[0], alu.results[0]);
    let operand = |index: usize| alu.operands[index];
    match alu.op {
        AluOp::Dot => dot(r, a, operand(1)),
        AluOp::Length => length(r, a),
        AluOp::Distance => {
            let difference = r.fsub(a, operand(1));
            length(r, difference)
        }
        AluOp::Cross => {
            let (a, b) = (r.lanes_of(a), r.lanes_of(operand(1)));
            let lanes = [(1, 2), (2, 0), (0, 1)].map(|(i, j)| {
                let (left, right) = (r.fmul(a[i], b[j]), r.fmul(b[i], a[j]));
                r.fsub(left, right)
            });
            r.gather(ty, &lanes)
        }
        AluOp::Normalize if r.types().lanes(ty) > 1 && r.fast_math().contains(FastMath::TRANSFORM) => {
            let square = dot(r, a, a);
            let factor = r.inverse_sqrt(square);
            scale(r, a, factor)
        }
        AluOp::Normalize => {
            let length = length(r, a);
            let length = r.broadcast_like(length, a);
            r.fdiv(a, length)
        }
        AluOp::FaceForward => {
            let facing = dot(r, operand(2), operand(1));
            let (is_facing, negated) = (r.flt(facing, 0.0), r.fneg(a));
            r.select(is_facing, a, negated)
        }
        AluOp::Reflect => {
            let along = dot(r, operand(1), a);
            let twice = r.fadd(along, along);
            let change = scale(r, operand(1), twice);
            r.fsub(a, change)
        }
        _ => refract(r, a, operand(1), operand(2)),
    }
}

fn refract(r: &mut Rewriter, incident: Value, normal: Value, eta: Value) -> Value {
    let ty = r.type_of(incident);
    let scalar = r.types().scalar(ty);
    let eta = r.convert_float(eta, scalar);
    let cosine = dot(r, normal, incident);
    let (cosine_squared, eta_squared) = (r.fmul(cosine, cosine), r.fmul(eta, eta));
    let sine_squared = r.fsub(1.0, cosine_squared);
    let refracted_sine_squared = r.fmul(eta_squared, sine_squared);
    let k = r.fsub(1.0, refracted_sine_squared);
    let (along, root) = (r.fmul(eta, cosine), r.sqrt(k));
    let along = r.fadd(along, root);
    let (forward, back) = (scale(r, incident, eta), scale(r, normal, along));
    let (refracted, zero) = (r.fsub(forward, back), r.const_zero(ty));
    let is_reflected = r.flt(k, 0.0);
    r.select(is_reflected, zero, refracted)
}

fn lane_at(r: &mut Rewriter, alu: &Operation) -> Outcome {
    let (vector, index) = (alu.operands[0], alu.operands[alu.operands.len() - 1]);
    let is_expanded = r.wants(Features::DYNAMIC_LANES) || r.rules.lacks(r.types(), r.type_of(vector));
    if !is_expanded && !r.rules.lacks_width(r.types(), r.type_of(index)) {
        return Outcome::Kept;
    }
    let index = r.resize(index, Type::U32, Extension::Zero);
    if !is_expanded {
        let operands: Values =
            alu.operands[..alu.operands.len() - 1].iter().copied().chain([index]).collect();
        return r.emit(alu.op, &operands, &alu.results).into();
    }
    let mut lanes = r.lanes_of(vector);
    let mut put = |position: u32, chosen, other| {
        let is_chosen = r.ieq(index, position);
        r.select(is_chosen, chosen, other)
    };
    if alu.op == AluOp::LaneAt {
        return lanes[1..].iter().zip(1..).fold(lanes[0], |found, (&lane, at)| put(at, lane, found)).into();
    }
    lanes.iter_mut().zip(0..).for_each(|(lane, at)| *lane = put(at, alu.operands[1], *lane));
    r.gather(alu.results[0], &lanes).into()
}

/// The scalars of a matrix, by column and then row.
type Grid = SmallVec<[SmallVec<[Value; 4]>; 4]>;

fn matrix(r: &mut Rewriter, alu: &Operation) -> Value {
    let (a, b, ty) = (alu.operands[0], alu.operands[alu.operands.len() - 1], alu.results[0]);
    let parts: Values = match alu.op {
        AluOp::Scale => columns(r, a).iter().map(|&column| r.scale(column, b)).collect(),
        AluOp::OuterProduct => r.lanes_of(b).iter().map(|&factor| r.scale(a, factor)).collect(),
        AluOp::MatMul if !r.types().is_matrix(r.type_of(a)) => {
            columns(r, b).iter().map(|&column| r.dot(a, column)).collect()
        }
        AluOp::MatMul if r.types().is_matrix(ty) => {
            let left = columns(r, a);
            columns(r, b).iter().map(|&column| combine_columns(r, &left, column)).collect()
        }
        AluOp::MatMul => {
            let left = columns(r, a);
            return combine_columns(r, &left, b);
        }
        AluOp::Transpose => {
            let grid = grid(r, a);
            return from_fn(r, ty, |_, column, row| grid[row][column]);
        }
        AluOp::Determinant => {
            let grid = grid(r, a);
            return Minors::new(&grid).determinant(r);
        }
        _ => return inverse(r, a, ty),
    };
    r.gather(ty, &parts)
}

fn columns(r: &mut Rewriter, matrix: Value) -> Values {
    (0..r.types().part_count(r.type_of(matrix)).unwrap_or(0)).map(|index| r.part(matrix, index)).collect()
}

fn grid(r: &mut Rewriter, matrix: Value) -> Grid {
    columns(r, matrix).iter().map(|&column| r.lanes_of(column)).collect()
}

fn from_fn(r: &mut Rewriter, ty: Type, mut entry: impl FnMut(&mut Rewriter, usize, usize) -> Value) -> Value {
    let column_type = r.types().element(ty).unwrap_or(ty);
    let (count, rows) = (r.types().part_count(ty).unwrap_or(0), r.types().lanes(column_type));
    let column = |column| {
        let lanes: Values = (0..rows as usize).map(|row| entry(r, column, row)).collect();
        r.gather(column_type, &lanes)
    };
    let columns: Values = (0..count as usize).map(column).collect();
    r.gather(ty, &columns)
}

fn combine_columns(r: &mut Rewriter, columns: &[Value], weights: Value) -> Value {
    let weights = r.lanes_of(weights);
    if r.is_scalar_target {
        let mut sums = lane_products(r, columns[0], weights[0]);
        for (&column, &weight) in columns.iter().zip(&weights).skip(1) {
            let terms = lane_products(r, column, weight);
            sums.iter_mut().zip(&terms).for_each(|(sum, &term)| *sum = r.fadd(*sum, term));
        }
        return r.gather(r.type_of(columns[0]), &sums);
    }
    let first = r.scale(columns[0], weights[0]);
    columns.iter().zip(weights).skip(1).fold(first, |sum, (&column, weight)| {
        let term = r.scale(column, weight);
        r.fadd(sum, term)
    })
}

fn inverse(r: &mut Rewriter, matrix: Value, ty: Type) -> Value {
    let grid = grid(r, matrix);
    let mut minors = Minors::new(&grid);
    let determinant = minors.determinant(r);
    from_fn(r, ty, |r, column, row| {
        let minor = minors.of(r, minors.all() & !(1 << row), minors.all() & !(1 << column));
        let cofactor = if (row + column) % 2 == 0 { minor } else { r.fneg(minor) };
        r.fdiv(cofactor, determinant)
    })
}

/// The determinants of a square matrix's parts, each computed once. Sets of columns and rows are bit masks.
struct Minors<'g> {
    grid: &'g Grid,
    known: [[Option<Value>; 16]; 16],
}

impl<'g> Minors<'g> {
    fn new(grid: &'g Grid) -> Self {
        Self { grid, known: [[None; 16]; 16] }
    }

    fn all(&self) -> usize {
        (1 << self.grid.len()) - 1
    }

    fn determinant(&mut self, r: &mut Rewriter) -> Value {
        self.of(r, self.all(), self.all())
    }

    /// Laplace's expansion along one column.
    fn of(&mut self, r: &mut Rewriter, columns: usize, rows: usize) -> Value {
        // Taking off the last of these three leaves the first two, so an inverse needs the minors of only two pairs of
        // columns. Both ends of three columns have the same signs.
        let takes_last = matches!(columns, 0b0111 | 0b1011)
            && self.grid.len() == 4
            && r.fast_math().contains(FastMath::REASSOCIATE);
        let index = if takes_last { columns.ilog2() } else { columns.trailing_zeros() };
        let column = &self.grid[index as usize];
        if columns.is_power_of_two() {
            return column[rows.trailing_zeros() as usize];
        }
        if let Some(known) = self.known[columns][rows] {
            return known;
        }
        let term = |row: usize| {
            let minor = self.of(r, columns & !(1 << index), rows & !(1 << row));
            r.fmul(column[row], minor)
        };
        let terms: Values = (0..4).filter(|row| rows >> row & 1 == 1).map(term).collect();
        let signs = [AluOp::FSub, AluOp::FAdd].into_iter().cycle();
        let sum = terms[1..].iter().zip(signs).fold(terms[0], |sum, (&term, op)| r.value(op, &[sum, term]));
        self.known[columns][rows] = Some(sum);
        sum
    }
}
