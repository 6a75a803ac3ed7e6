//! Reads the types and the intrinsics by which the IR holds cooperative matrices, and refuses those that are not known.
//!
//! The validator checks nothing about an intrinsic, so every operand's type is checked here.

use tepui_ir::{
    AluOp, Argument, Decoration, DecorationKind, Error, Inst, IntrinsicData, Modes, Module, Op, Type, Value,
};

use super::memory::Transfer;
use super::multiply::Product;
use crate::subgroup::SUBGROUP_SCOPE;
use crate::util::chain::MOST_PARTS;

pub(super) fn is_matrix(module: &Module, ty: Type) -> bool {
    module.types().as_opaque(ty).is_some_and(|opaque| opaque.name.starts_with("spv.TypeCooperativeMatrix"))
}

/// What matters of a matrix's type. All three uses are distributed alike.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) component: Type,
    pub(super) rows: u32,
    pub(super) columns: u32,
}

impl Shape {
    pub(super) fn of(module: &Module, ty: Type) -> Result<Self, Error> {
        use Argument::Value;
        let opaque = module.types().as_opaque(ty).filter(|_| is_matrix(module, ty)).ok_or_else(malformed)?;
        if &*opaque.name != "spv.TypeCooperativeMatrixKHR" {
            return Err(Error::unsupported(format!("lowering the type `{}`", &*opaque.name)));
        }
        let [Argument::Type(component), Value(scope), Value(rows), Value(columns), _] = opaque.arguments[..]
        else {
            return Err(malformed());
        };
        let is_number = module.types().is_scalar(component) && component != Type::BOOL;
        if !is_number || opaque.element != Some(component) {
            return Err(malformed());
        }
        if fixed(module, scope)? != SUBGROUP_SCOPE {
            return Err(Error::unsupported("lowering a cooperative matrix whose scope is not the subgroup"));
        }
        let (rows, columns) = (fixed(module, rows)?, fixed(module, columns)?);
        if !(1..=MOST_PARTS.into()).contains(&rows.saturating_mul(columns)) {
            return Err(Error::unsupported(format!(
                "a cooperative matrix of {rows} by {columns} components"
            )));
        }
        Ok(Self { component, rows: rows as u32, columns: columns as u32 })
    }

    pub(super) fn of_value(module: &Module, value: Value) -> Result<Self, Error> {
        Self::of(module, module.type_of(value))
    }

    pub(super) fn count(self) -> u32 {
        self.rows * self.columns
    }

    /// How many components each invocation holds.
    pub(super) fn length(self, size: u32) -> u32 {
        self.count().div_ceil(size)
    }

    /// The type that they are held in.
    pub(super) fn array(self, module: &mut Module, size: u32) -> Type {
        module.types_mut().array(self.component, self.length(size))
    }
}

/// An operand that SPIR-V demands a constant for.
pub(super) fn fixed(module: &Module, value: Value) -> Result<u64, Error> {
    let unknown =
        || Error::missing_pass("a fixed shape and layout for this matrix", "specialize-to-defaults");
    module.as_bits(value).ok_or_else(unknown)
}

pub(super) fn malformed() -> Error {
    Error::invalid("the operands, arguments or types do not fit a cooperative matrix")
}

pub(super) enum Operation {
    Length(Shape),
    /// One scalar in every component.
    Splat(Shape),
    /// The op on each component, or on each and a scalar. The shape is the result's.
    ComponentWise(AluOp, Shape),
    Load(Transfer),
    Store(Transfer),
    MultiplyAdd(Product),
    /// An `extract` or an `insert` past the length. It is undefined, but may be in code that never runs.
    PastTheEnd,
}

impl Operation {
    /// `None` if the instruction needs no more than its types swapped.
    pub(super) fn of(module: &Module, inst: Inst, size: u32) -> Result<Option<Self>, Error> {
        match module.op(inst) {
            Op::Extract(index) | Op::Insert(index)
                if is_matrix(module, module.type_of(module.operand(inst, 0))) =>
            {
                let length = Shape::of_value(module, module.operand(inst, 0))?.length(size);
                Ok((index >= length).then_some(Self::PastTheEnd))
            }
            Op::Intrinsic(row) if mentions_matrix(module, inst, &module[row]) => {
                Self::of_intrinsic(module, inst, &module[row]).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn of_intrinsic(module: &Module, inst: Inst, row: &IntrinsicData) -> Result<Self, Error> {
        let result = || if let &[result] = module.results(inst) { Ok(result) } else { Err(malformed()) };
        let shape = || Shape::of_value(module, result()?);
        let (name, operands) = (row.name.strip_prefix("spv.").unwrap_or_default(), module.operands(inst));
        let op = match name {
            "CooperativeMatrixLengthKHR" => {
                return match row.arguments[..] {
                    [Argument::Type(ty)] if matches!(module.type_of(result()?), Type::U32 | Type::I32) => {
                        Shape::of(module, ty).map(Self::Length)
                    }
                    _ => Err(malformed()),
                };
            }
            "CompositeConstruct"
            | "ConstantComposite"
            | "SpecConstantComposite"
            | "CompositeConstructReplicateEXT"
            | "ConstantCompositeReplicateEXT"
            | "SpecConstantCompositeReplicateEXT" => {
                let shape = shape()?;
                let fits = matches!(operands[..], [scalar] if module.type_of(scalar) == shape.component);
                return if fits { Ok(Self::Splat(shape)) } else { Err(malformed()) };
            }
            "CooperativeMatrixLoadKHR" => {
                return Transfer::of(module, inst, row, shape()?, 1).map(Self::Load);
            }
            "CooperativeMatrixStoreKHR" => {
                let (&[pointer, matrix, ..], []) = (&operands[..], module.results(inst)) else {
                    return Err(malformed());
                };
                if module.modes_of(pointer).intersects(Modes::READ_ONLY) {
                    return Err(Error::invalid("a cooperative matrix cannot be stored to read-only memory"));
                }
                let shape = Shape::of_value(module, matrix)?;
                return Transfer::of(module, inst, row, shape, 2).map(Self::Store);
            }
            "CooperativeMatrixMulAddKHR" => {
                return Product::of(module, &operands, row, shape()?).map(Self::MultiplyAdd);
            }
            "MatrixTimesScalar" if module.types().is_float(shape()?.component) => AluOp::FMul,
            "MatrixTimesScalar" => AluOp::IMul,
            _ => alu_op(name).ok_or_else(|| {
                Error::unsupported(format!("lowering `{}` of a cooperative matrix", &*row.name))
            })?,
        };
        let is_transposed = |it: &Decoration| it.kind == DecorationKind::CooperativeMatrixTransposeEXT;
        if module.decorations(result()?).iter().any(is_transposed) {
            return Err(Error::unsupported("lowering the decoration `CooperativeMatrixTransposeEXT`"));
        }
        let shape = shape()?;
        let component = |(index, &operand): (usize, &Value)| {
            if (name, index) == ("MatrixTimesScalar", 1) {
                return Ok(module.type_of(operand));
            }
            let own = Shape::of_value(module, operand)?;
            if (own.rows, own.columns) == (shape.rows, shape.columns) {
                Ok(own.component)
            } else {
                Err(malformed())
            }
        };
        let components = operands.iter().enumerate().map(component).collect::<Result<Vec<_>, _>>()?;
        module.validate_signature(op.into(), &components, &[shape.component])?;
        Ok(Self::ComponentWise(op, shape))
    }
}

fn mentions_matrix(module: &Module, inst: Inst, row: &IntrinsicData) -> bool {
    let values = module.iter_operands(inst).chain(module.results(inst).iter().copied());
    let named =
        row.arguments.iter().filter_map(|it| if let Argument::Type(ty) = *it { Some(ty) } else { None });
    values.map(|value| module.type_of(value)).chain(named).any(|ty| {
        let ty = module.types().as_pointer(ty).map_or(ty, |pointer| pointer.pointee);
        is_matrix(module, module.types().without_arrays(ty))
    })
}

/// The op of an opcode that the extension allows on matrices.
fn alu_op(opcode: &str) -> Option<AluOp> {
    Some(match opcode {
        "FNegate" => AluOp::FNeg,
        "FAdd" => AluOp::FAdd,
        "FSub" => AluOp::FSub,
        "FMul" => AluOp::FMul,
        "FDiv" => AluOp::FDiv,
        "SNegate" => AluOp::INeg,
        "IAdd" => AluOp::IAdd,
        "ISub" => AluOp::ISub,
        "IMul" => AluOp::IMul,
        "SDiv" => AluOp::SDiv,
        "UDiv" => AluOp::UDiv,
        "ConvertFToU" => AluOp::FToU,
        "ConvertFToS" => AluOp::FToS,
        "ConvertSToF" => AluOp::SToF,
        "ConvertUToF" => AluOp::UToF,
        "UConvert" => AluOp::UConvert,
        "SConvert" => AluOp::SConvert,
        "FConvert" => AluOp::FConvert,
        "Bitcast" => AluOp::Bitcast,
        _ => return None,
    })
}
