//! The functions that pick lanes or bits: `shuffle`, `shuffle2`, `select` and `bitselect`. `cross` is here too, since in
//! OpenCL it may have a fourth lane.

use tepui_ir::{Builder, Value, Values};
use tepui_spirv::opencl::Instruction as Cl;

use super::{have_one_shape, reinterpret_all};

/// Builds the function. `None` if the operands do not fit it.
pub(super) fn build(b: &mut Builder<'_>, op: Cl, operands: &[Value]) -> Option<Value> {
    let ty = b.type_of(*operands.first()?);
    let is_int = |value| b.types().is_int(b.type_of(value));
    let has_type = |value| b.type_of(value) == ty;
    Some(match (op, operands) {
        (Cl::shuffle, &[x, mask]) if is_int(mask) => shuffle(b, x, None, mask)?,
        (Cl::shuffle2, &[x, y, mask]) if is_int(mask) && has_type(y) => shuffle(b, x, Some(y), mask)?,
        (Cl::select, &[x, y, test]) if is_int(test) && has_type(y) && have_one_shape(b, operands) => {
            let holds = if b.types().is_vector(ty) { b.slt(test, 0) } else { b.ine(test, 0) };
            b.select(holds, y, x)
        }
        (Cl::bitselect, &[_, y, mask]) if has_type(y) && has_type(mask) => {
            let bits = b.types().bits(ty);
            let integers = b.types_mut().unsigned_like(ty, bits);
            let [x, y, mask] = reinterpret_all(b, operands, integers)[..] else { return None };
            let differing = b.ixor(x, y);
            let flipped = b.iand(differing, mask);
            let picked = b.ixor(x, flipped);
            b.reinterpret(picked, ty)
        }
        (Cl::cross, &[x, y]) if has_type(y) && b.types().lanes(ty) == 4 => {
            let [x, y] = [x, y].map(|vector| b.shuffle(vector, vector, &[0, 1, 2]));
            let (product, zeros) = (b.cross(x, y), b.const_zero(ty));
            b.shuffle(product, zeros, &[0, 1, 2, 3])
        }
        (Cl::cross, &[x, y]) => b.cross(x, y),
        _ => return None,
    })
}

/// Only as many low bits of the mask count as it takes to number the lanes of `x` and `y`.
fn shuffle(b: &mut Builder<'_>, x: Value, y: Option<Value>, mask: Value) -> Option<Value> {
    let [choices, lanes] = [x, mask].map(|vector| b.types().lanes(b.type_of(vector)));
    if ![choices, lanes].iter().all(|count| matches!(count, 2 | 4 | 8 | 16)) {
        return None;
    }
    let last = u64::from(choices << u32::from(y.is_some())) - 1;
    let fixed =
        (0..lanes).map(|lane| Some((b.const_part(mask, lane).and_then(|it| b.as_bits(it))? & last) as u8));
    if let Some(fixed) = fixed.collect::<Option<Vec<_>>>() {
        return Some(b.shuffle(x, y.unwrap_or(x), &fixed));
    }
    let indices = b.iand(mask, choices - 1);
    let indices: Values = (0..lanes).map(|lane| b.extract(indices, lane)).collect();
    let gather = |b: &mut Builder<'_>, source: Value| {
        let picked: Values = indices.iter().map(|&index| b.lane_at(source, index)).collect();
        b.vector(&picked)
    };
    let from_x = gather(b, x);
    Some(y.map_or(from_x, |y| {
        let (from_y, side) = (gather(b, y), b.iand(mask, choices));
        let is_x = b.ieq(side, 0);
        b.select(is_x, from_x, from_y)
    }))
}
