//! The faces of a cube: which one a direction points at, where on it, and which texel lies across an edge.

/// For each face, the axis and the sign that give `s`, `t` and the distance from the centre. This is Vulkan's table.
const FACES: [[(usize, f64); 3]; 6] = [
    [(2, -1.0), (1, -1.0), (0, 1.0)],
    [(2, 1.0), (1, -1.0), (0, -1.0)],
    [(0, 1.0), (2, 1.0), (1, 1.0)],
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, 1.0), (1, -1.0), (2, 1.0)],
    [(0, -1.0), (1, -1.0), (2, -1.0)],
];

/// The face that a direction points at. In a tie z wins, and then y.
pub(super) fn face_of(direction: [f64; 3]) -> usize {
    let [x, y, z] = direction.map(f64::abs);
    let axis = if z >= x.max(y) { 2 } else { usize::from(y >= x) };
    2 * axis + usize::from(direction[axis] < 0.0)
}

/// A vector along the axes of a face.
fn facing(face: usize, vector: [f64; 3]) -> [f64; 3] {
    FACES[face].map(|(axis, sign)| sign * vector[axis])
}

/// The normalized coordinate at which a direction meets its face.
pub(super) fn coordinate(direction: [f64; 3]) -> [f64; 3] {
    let [s, t, distance] = facing(face_of(direction), direction);
    [0.5 * s / distance + 0.5, 0.5 * t / distance + 0.5, 0.0]
}

/// The gradient of that coordinate, from the direction's, by the quotient rule.
pub(super) fn gradient(direction: [f64; 3], gradient: [f64; 3]) -> [f64; 3] {
    let [at, change] = [direction, gradient].map(|vector| facing(face_of(direction), vector));
    let along = |axis: usize| 0.5 * (at[2] * change[axis] - at[axis] * change[2]) / (at[2] * at[2]);
    [along(0), along(1), 0.0]
}

/// The face and the texel that stand for a texel of a face, which may lie one step beyond one of its edges.
pub(super) fn across_edge(face: usize, texel: [i64; 2], size: i64) -> (usize, [i64; 2]) {
    // In half texels from the centre of the cube. A texel that sticks out is folded over the edge.
    let [s, t] = texel.map(|index| 2 * index + 1 - size);
    let distance = size - i64::from(s.abs().max(t.abs()) > size);
    let mut direction = [0.0; 3];
    for ((axis, sign), along) in FACES[face].into_iter().zip([s, t, distance]) {
        direction[axis] = sign * along.clamp(-size, size) as f64;
    }
    let face = face_of(direction);
    let [s, t, _] = facing(face, direction);
    (face, [s, t].map(|along| (along as i64 + size - 1) / 2))
}
