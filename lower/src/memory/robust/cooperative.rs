//! How far SPIR-V's cooperative matrices and vectors extend, in memory and as values.
//!
//! A cooperative access is an intrinsic that starts at a pointer and goes on past its pointee. For a matrix in rows:
//!
//! ```text
//! footprint = offset + (rows - 1) * stride + columns * component size
//! ```
//!
//! The arithmetic saturates, so a footprint that overflows fits no buffer, and no 64-bit integer is needed.

use tepui_ir::{
    Argument, Builder, Capability, Effects, Error, Extent, Inst, IntrinsicData, Module, Op, Type, Value,
};

/// The number of the column-major layout, for matrices and vectors alike. Row-major is 0.
const COLUMN_MAJOR: u32 = 1;

/// The bytes that an intrinsic may touch, counted from the pointer that is its operand at `index`, as a `ty`.
///
/// `element_stride` is that of the array that the pointer is in. It is needed only for vectors of three lanes.
///
/// # Errors
///
/// If the intrinsic is not known, or the device chooses its layout in memory.
pub(crate) fn footprint(
    b: &mut Builder<'_>,
    inst: Inst,
    index: usize,
    element_stride: Option<u32>,
    ty: Type,
) -> Result<Value, Error> {
    let Op::Intrinsic(row) = b.op(inst) else { return Err(unknown_reach()) };
    let (name, operands) = (b[row].name.clone(), b.operands(inst));
    let pointee = b.pointer_of(operands[index]).ok_or_else(unknown_reach)?.pointee;
    let result = b.results(inst).first().map_or(Type::VOID, |&result| b.type_of(result));
    let m = &mut FootprintBuilder { b, ty, element_stride };
    match (name.strip_prefix("spv.").unwrap_or_default(), index, &operands[..]) {
        ("CooperativeMatrixLoadKHR", 0, &[_, layout, stride, ..]) => {
            m.matrix(result, pointee, layout, stride)
        }
        ("CooperativeMatrixLoadNV", 0, &[_, stride, layout, ..]) => m.matrix(result, pointee, layout, stride),
        ("CooperativeMatrixStoreKHR", 0, &[_, data, layout, stride, ..])
        | ("CooperativeMatrixStoreNV", 0, &[_, data, stride, layout, ..]) => {
            m.matrix(m.b.type_of(data), pointee, layout, stride)
        }
        ("CooperativeVectorLoadNV", 0, &[_, offset, ..]) => m.vector(result, offset),
        (
            "CooperativeVectorStoreNV" | "CooperativeVectorReduceSumAccumulateNV",
            0,
            &[_, offset, data, ..],
        ) => m.vector(m.b.type_of(data), offset),
        (
            "CooperativeVectorMatrixMulNV",
            2,
            &[_, _, _, offset, format, rows, columns, layout, _, ref stride @ ..],
        )
        | (
            "CooperativeVectorMatrixMulAddNV",
            2,
            &[_, _, _, offset, format, _, _, _, rows, columns, layout, _, ref stride @ ..],
        ) => m.weights(offset, [rows, columns], format, layout, stride),
        ("CooperativeVectorMatrixMulAddNV", 5, &[_, _, _, _, _, _, offset, format, rows, ..]) => {
            let bytes = m.product(rows, format_size(m.b, format)?);
            Ok(m.sum(offset, bytes))
        }
        (
            "CooperativeVectorOuterProductAccumulateNV",
            0,
            &[_, offset, x, y, layout, format, ref stride @ ..],
        ) => {
            let shape = [m.components(m.b.type_of(x))?, m.components(m.b.type_of(y))?];
            m.weights(offset, shape, format, layout, stride)
        }
        (name, 0, _) if name.starts_with("Atomic") && m.b.types().is_primitive(pointee) => {
            let bytes = m.b.types().packed_size(pointee);
            Ok(m.b.const_bits(ty, bytes.into()))
        }
        _ => Err(unknown_reach()),
    }
}

fn unknown_reach() -> Error {
    Error::unsupported("robust access by an intrinsic that reaches past its pointer")
}

/// How many components of a cooperative matrix or vector an invocation can index. `None` for any other opaque type.
pub(super) fn component_count(b: &mut Builder<'_>, ty: Type) -> Option<Extent> {
    let opaque = b.types().as_opaque(ty)?;
    let query = match (&*opaque.name, &opaque.arguments[..]) {
        ("spv.TypeCooperativeMatrixKHR", _) => "spv.CooperativeMatrixLengthKHR",
        ("spv.TypeCooperativeMatrixNV", _) => "spv.CooperativeMatrixLengthNV",
        ("spv.TypeVector", &[_, Argument::Literal(count)]) => return Some(count.into()),
        ("spv.TypeVectorIdEXT" | "spv.TypeCooperativeVectorNV", &[_, Argument::Value(count)]) => {
            return Some(b.extent(count));
        }
        _ => return None,
    };
    let mut row = IntrinsicData::new(query, 0, Effects::PURE);
    row.arguments.push(Argument::Type(ty));
    let op = Op::Intrinsic(b.declare_intrinsic(row));
    Some(Extent::Symbolic(b.typed(op, &[], Type::U32)))
}

/// The bytes in a component that a cooperative vector instruction interprets in this format.
fn format_size(module: &Module, format: Value) -> Result<u32, Error> {
    match fixed(module, format)? {
        // Floats of 16 to 64 bits, and then signed and unsigned integers of 8 to 64.
        float @ 0..=2 => Ok(2 << float),
        integer @ 3..=10 => Ok(1 << ((integer - 3) % 4)),
        // Packed 8-bit integers, and 8-bit floats.
        1_000_491_000..=1_000_491_003 => Ok(1),
        other => Err(Error::unsupported(format!("robust access to components of the format {other}"))),
    }
}

fn fixed(module: &Module, value: Value) -> Result<u64, Error> {
    let unknown =
        || Error::missing_pass("a fixed layout and format for this matrix", "specialize-to-defaults");
    module.as_bits(value).ok_or_else(unknown)
}

fn device_layout() -> Error {
    Error::unsupported("robust access to a matrix that is neither row-major nor column-major")
}

/// Builds saturating arithmetic on unsigned integers of one type.
struct FootprintBuilder<'b, 'm> {
    b: &'b mut Builder<'m>,
    ty: Type,
    element_stride: Option<u32>,
}

impl FootprintBuilder<'_, '_> {
    /// An integer of any type. One that is too large saturates, and a negative one is huge.
    fn number(&mut self, mut value: Value) -> Value {
        let (own, b) = (self.b.type_of(value), &mut *self.b);
        let (from, to) = (b.types().bits(own), b.types().bits(self.ty));
        if from > to {
            value = b.umin(value, u64::MAX >> 64u32.saturating_sub(to));
        }
        if b.types().is_signed(own) { b.sign_extend(value, self.ty) } else { b.zero_extend(value, self.ty) }
    }

    fn sum(&mut self, x: Value, y: Value) -> Value {
        let (x, y) = (self.number(x), self.number(y));
        self.b.uadd_sat(x, y)
    }

    fn product(&mut self, x: Value, factor: u32) -> Value {
        let x = self.number(x);
        if factor == 1 { x } else { self.b.umul_sat(x, factor) }
    }

    fn components(&mut self, vector: Type) -> Result<Value, Error> {
        let count = self.b.types().length(vector).or_else(|| component_count(self.b, vector));
        Ok(self.b.extent_value(count.ok_or_else(unknown_reach)?))
    }

    fn component_size(&self, ty: Type) -> Result<u32, Error> {
        let types = self.b.types();
        types.element(ty).and_then(|component| types.scalar_size(component)).ok_or_else(unknown_reach)
    }

    fn vector(&mut self, vector: Type, offset: Value) -> Result<Value, Error> {
        let (count, size) = (self.components(vector)?, self.component_size(vector)?);
        let bytes = self.product(count, size);
        Ok(self.sum(offset, bytes))
    }

    /// `layout` is the number of a layout, or a boolean that is true for column-major. `stride` counts pointees, or
    /// bytes if the pointer is untyped.
    fn matrix(&mut self, matrix: Type, pointee: Type, layout: Value, stride: Value) -> Result<Value, Error> {
        let (size, types) = (self.component_size(matrix)?, self.b.types());
        let Some(&[_, _, Argument::Value(rows), Argument::Value(columns), ..]) =
            types.as_opaque(matrix).map(|opaque| &opaque.arguments[..])
        else {
            return Err(unknown_reach());
        };
        let unit = match types.lanes(pointee) {
            _ if pointee == Type::VOID => 1,
            // Such a vector may be padded, and its type does not say.
            3 => self.element_stride.ok_or_else(unknown_reach)?,
            _ => types.packed_size(pointee),
        };
        let has_others = self.b.environment().has(Capability::CooperativeMatrixLayoutsARM);
        if (has_others || self.b.as_bits(layout).is_some()) && fixed(self.b, layout)? > COLUMN_MAJOR.into() {
            return Err(device_layout());
        }
        let stride = self.product(stride, unit);
        Ok(self.lines([rows, columns], size, layout, stride))
    }

    /// The matrix that a cooperative vector is multiplied by or accumulated into. Its stride is in bytes.
    fn weights(
        &mut self,
        offset: Value,
        shape: [Value; 2],
        format: Value,
        layout: Value,
        stride: &[Value],
    ) -> Result<Value, Error> {
        let is_plain = fixed(self.b, layout)? <= COLUMN_MAJOR.into();
        let &stride = stride.first().filter(|_| is_plain).ok_or_else(device_layout)?;
        let bytes = self.lines(shape, format_size(self.b, format)?, layout, stride);
        Ok(self.sum(offset, bytes))
    }

    /// From the first component of a matrix to the end of its last. Its rows or columns are `stride` bytes apart.
    fn lines(&mut self, shape: [Value; 2], size: u32, layout: Value, stride: Value) -> Value {
        let ([rows, columns], stride) = (shape.map(|count| self.number(count)), self.number(stride));
        let b = &mut *self.b;
        let (count, length) = match b.as_bits(layout) {
            Some(0) => (rows, columns),
            Some(_) => (columns, rows),
            None => {
                let by_columns =
                    if b.type_of(layout) == Type::BOOL { layout } else { b.ieq(layout, COLUMN_MAJOR) };
                (b.select(by_columns, columns, rows), b.select(by_columns, rows, columns))
            }
        };
        let last = b.isub(count, 1);
        let (start, bytes) = (b.umul_sat(last, stride), self.product(length, size));
        self.sum(start, bytes)
    }
}
