//! The signature of an intrinsic: the types that it takes and gives, lane by lane.

use std::fmt;

use crate::{FloatFormat, Type, TypeKind, Types};

/// What a [`Signature`] asks of the lanes of an operand or of the result. Signedness never matters to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LaneType {
    /// A boolean.
    Bool,
    /// An integer of this many bits.
    Int(u32),
    /// A float of this format.
    Float(FloatFormat),
    /// An integer of any width, which is the same for every `AnyInt` of one instruction.
    AnyInt,
    /// A float of any format, which is the same for every `AnyFloat` of one instruction.
    AnyFloat,
}

impl LaneType {
    /// Whether the type is a scalar or a vector with such lanes.
    pub fn admits(self, types: &Types, ty: Type) -> bool {
        types.is_primitive(ty)
            && match self {
                Self::Bool => types.is_bool(ty),
                Self::Int(bits) => types.is_int(ty) && types.bits(ty) == bits,
                Self::Float(format) => types.float_format(ty) == Some(format),
                Self::AnyInt => types.is_int(ty),
                Self::AnyFloat => types.is_float(ty),
            }
    }

    /// The lane type that is displayed as `name`.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        match name {
            "bool" => Some(Self::Bool),
            "int" => Some(Self::AnyInt),
            "float" => Some(Self::AnyFloat),
            _ => match name.strip_prefix("int") {
                Some(bits) => bits.parse().ok().map(Self::Int),
                None => FloatFormat::from_name(name).map(Self::Float),
            },
        }
    }

    /// The lane type that admits the lanes of a scalar or a vector, and no others.
    fn exactly(types: &Types, ty: Type) -> Self {
        match types.kind(types.scalar(ty)) {
            TypeKind::Float(format) => Self::Float(format),
            TypeKind::Bool => Self::Bool,
            _ => Self::Int(types.bits(ty)),
        }
    }
}

/// The types of an intrinsic that works lane by lane, as most ALU ops do.
///
/// It has one result. The operands and the result are all scalars, or all vectors of one length.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Signature {
    /// The lanes of each operand.
    pub operands: Vec<LaneType>,
    /// The lanes of the result.
    pub result: LaneType,
}

impl Signature {
    /// A signature with these operands and this result.
    pub fn new(operands: &[LaneType], result: LaneType) -> Self {
        Self { operands: operands.to_vec(), result }
    }

    /// Whether an instruction may have these types.
    pub fn admits(&self, types: &Types, operands: &[Type], results: &[Type]) -> bool {
        let &[result] = results else { return false };
        let places = || self.operands.iter().zip(operands).chain([(&self.result, &result)]);
        let shape = |ty| (types.is_vector(ty), types.lanes(ty));
        operands.len() == self.operands.len()
            && places().all(|(lane, &ty)| {
                let first_like_it =
                    places().find(|&(other, _)| other == lane).map_or(ty, |(_, &first)| first);
                lane.admits(types, ty)
                    && shape(ty) == shape(result)
                    && LaneType::exactly(types, ty) == LaneType::exactly(types, first_like_it)
            })
    }

    /// The type that `lane` stands for in an instruction with these operands, of which some may not be known yet.
    ///
    /// It is that of the first operand with the same lane type. Failing that, it has as many lanes as `shape`, and an
    /// integer is unsigned. `None` if nothing fixes its width.
    pub fn resolve(
        &self,
        types: &mut Types,
        lane: LaneType,
        operands: &[Option<Type>],
        shape: Type,
    ) -> Option<Type> {
        let mut places = self.operands.iter().zip(operands);
        if let Some(ty) = places.find_map(|(&other, &ty)| ty.filter(|_| other == lane)) {
            return Some(ty);
        }
        let scalar = match lane {
            LaneType::Bool => Type::BOOL,
            LaneType::Int(bits @ 1..=256) => types.int(bits, false),
            LaneType::Float(format) => types.intern(TypeKind::Float(format)),
            LaneType::Int(_) | LaneType::AnyInt | LaneType::AnyFloat => return None,
        };
        Some(types.with_scalar(shape, scalar))
    }
}

impl fmt::Display for LaneType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Int(bits) => write!(f, "int{bits}"),
            Self::Float(format) => f.write_str(format.name()),
            Self::AnyInt => f.write_str("int"),
            Self::AnyFloat => f.write_str("float"),
        }
    }
}

/// As in the text form: `(int32, int32) -> bool`.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operands: Vec<_> = self.operands.iter().map(LaneType::to_string).collect();
        write!(f, "({}) -> {}", operands.join(", "), self.result)
    }
}
