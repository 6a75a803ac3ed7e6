//! Types, constants and instructions as LLVM's text has them.

use std::fmt::{self, Write};

use tepui::Module;
use tepui::ir::{Constant, Error, FloatFormat, Type, TypeKind, Types, Value};

use super::{Selector, lacking};

/// An LLVM value. It is displayed with its type, as in `i32 %t7`.
#[derive(Clone)]
pub(super) struct Operand {
    pub(super) ty: String,
    pub(super) name: String,
}

impl Operand {
    pub(super) fn new(ty: impl fmt::Display, name: impl fmt::Display) -> Self {
        Self { ty: ty.to_string(), name: name.to_string() }
    }

    /// A constant of the same type.
    pub(super) fn like(&self, constant: impl fmt::Display) -> Self {
        Self::new(&self.ty, constant)
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

pub(super) fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub(super) fn type_name(types: &Types, ty: Type) -> Result<String, Error> {
    let (count, part) =
        (types.part_count(ty), |index| type_name(types, types.part(ty, index).unwrap_or(Type::VOID)));
    Ok(match (types.kind(ty), count) {
        (TypeKind::Bool | TypeKind::Int { .. }, _) => format!("i{}", types.bits(ty)),
        (TypeKind::Float(FloatFormat::F16), _) => "half".into(),
        (TypeKind::Float(FloatFormat::F32), _) => "float".into(),
        (TypeKind::Float(FloatFormat::F64), _) => "double".into(),
        (TypeKind::Vector { lanes, .. }, _) => format!("<{lanes} x {}>", part(0)?),
        (TypeKind::Array { .. } | TypeKind::Matrix { .. }, Some(count)) => {
            format!("[{count} x {}]", part(0)?)
        }
        (TypeKind::Struct { .. }, Some(count)) => {
            format!("{{{}}}", list((0..count).map(part).collect::<Result<Vec<_>, _>>()?))
        }
        _ => return Err(lacking(format!("the type `{}`", types.display(ty)))),
    })
}

/// What is undefined becomes zero. LLVM's `undef` and `poison` would spread further than SPIR-V's undefined values do.
pub(super) fn constant(module: &Module, value: Value) -> Result<Operand, Error> {
    let ty = type_name(module.types(), module.type_of(value))?;
    let name = match module.constant(value) {
        Some(Constant::Zero | Constant::Undef) => "zeroinitializer".into(),
        Some(Constant::Scalar(bits)) => match module.types().float_format(module.type_of(value)) {
            Some(format) => format!("bitcast (i{} {bits} to {ty})", format.bits()),
            None => bits.to_string(),
        },
        Some(Constant::Composite(parts)) => {
            let parts = parts.iter().map(|&part| constant(module, part)).collect::<Result<Vec<_>, _>>()?;
            // A composite is written in the same brackets as its type.
            format!("{}{}{}", &ty[..1], list(parts), &ty[ty.len() - 1..])
        }
        _ => return Err(lacking("a module-level expression that does not fold")),
    };
    Ok(Operand { ty, name })
}

impl Selector<'_> {
    /// Writes an instruction that has no result.
    pub(super) fn line(&mut self, instruction: impl fmt::Display) {
        _ = writeln!(self.code, "  {instruction}");
    }

    /// Writes an instruction, and gives its result.
    pub(super) fn emit(&mut self, ty: &str, instruction: impl fmt::Display) -> Operand {
        let result = self.fresh(ty);
        self.line(format_args!("{} = {instruction}", result.name));
        result
    }

    pub(super) fn fresh(&mut self, ty: &str) -> Operand {
        self.temporaries += 1;
        Operand::new(ty, format!("%t{}", self.temporaries))
    }

    pub(super) fn binary(&mut self, opcode: &str, a: &Operand, b: &Operand) -> Operand {
        let ty = if opcode.contains("cmp") { "i1" } else { &a.ty };
        self.emit(ty, format_args!("{opcode} {a}, {}", b.name))
    }

    pub(super) fn cast(&mut self, opcode: &str, value: &Operand, ty: &str) -> Operand {
        if value.ty == ty { value.clone() } else { self.emit(ty, format_args!("{opcode} {value} to {ty}")) }
    }

    /// Calls an intrinsic that gives the type of its first argument. LLVM works out the declaration.
    pub(super) fn call(&mut self, flags: &str, name: &str, arguments: &[Operand]) -> Operand {
        let ty = &arguments[0].ty;
        self.emit(ty, format_args!("call {flags}{ty} @{name}({})", list(arguments)))
    }

    /// The part of a vector or an aggregate at an index.
    pub(super) fn extract(&mut self, whole: &Operand, index: u32, ty: &str) -> Operand {
        if whole.ty.starts_with('<') {
            self.emit(ty, format_args!("extractelement {whole}, i32 {index}"))
        } else {
            self.emit(ty, format_args!("extractvalue {whole}, {index}"))
        }
    }

    pub(super) fn insert(&mut self, whole: &Operand, index: u32, part: &Operand) -> Operand {
        if whole.ty.starts_with('<') {
            self.emit(&whole.ty, format_args!("insertelement {whole}, {part}, i32 {index}"))
        } else {
            self.emit(&whole.ty, format_args!("insertvalue {whole}, {part}, {index}"))
        }
    }

    pub(super) fn construct(&mut self, ty: &str, parts: &[Operand]) -> Operand {
        let empty = Operand::new(ty, "zeroinitializer");
        parts.iter().zip(0..).fold(empty, |whole, (part, index)| self.insert(&whole, index, part))
    }
}
