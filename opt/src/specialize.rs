//! Specialization: gives specialization constants their values. With the value 4 for id 0:
//!
//! ```text
//! @count = spec_constant 1 [id(0)]
//! @twice = imul @count, 2                =>   var @tile: shared array<f32, 8>
//! var @tile: shared array<f32, @twice>
//! ```
//!
//! Each chosen constant is replaced by a plain one, the module-level expressions are folded, and the types
//! that name those values are rebuilt with fixed lengths. The values come from the user, so the result is
//! then checked: it must validate, and no array may have outgrown its place in a block. Code in functions is
//! left for the simplifier to fold.

use std::str::FromStr;

use tepui_ir::{Error, Extent, Inst, Module, Op, Progress, Type, TypeKind, Value};

use crate::overlap::find_overlap;
use crate::simplify::fold_globals;

/// A value for a specialization constant.
///
/// It parses from `true`, `false`, a decimal integer, a float, or `0x` and the bits.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum SpecValue {
    /// For a boolean.
    Bool(bool),
    /// For an integer that it fits as signed or as unsigned, for a float, or as 0 or 1 for a boolean.
    Int(i128),
    /// For a float, to which it is rounded. A finite number that would become an infinity does not fit.
    Float(f64),
    /// The bits of any type, as `VkSpecializationInfo` gives them.
    Bits(u64),
}

impl FromStr for SpecValue {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let value = match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok().map(Self::Bits),
            None => (text.parse().ok().map(Self::Bool))
                .or_else(|| text.parse().ok().map(Self::Int))
                .or_else(|| text.parse().ok().map(Self::Float)),
        };
        // Digits stand for a finite number, though the parser rounds a huge one to infinity.
        if matches!(value, Some(Self::Float(number)) if number.is_infinite() && text.contains(char::is_numeric))
        {
            return Err(Error::invalid(format!("`{text}` is too large for any float")));
        }
        value.ok_or_else(|| Error::invalid(format!("`{text}` is not a number, `true` or `false`")))
    }
}

impl SpecValue {
    fn constant(self, module: &mut Module, ty: Type) -> Option<Value> {
        let bits = module.types().bits(ty);
        match (self, module.types().kind(ty)) {
            (Self::Bool(value), TypeKind::Bool) => Some(module.const_bool(value)),
            (Self::Int(value @ (0 | 1)), TypeKind::Bool) => Some(module.const_bool(value == 1)),
            (Self::Bits(value), TypeKind::Bool) => Some(module.const_bool(value != 0)),
            (Self::Bits(value), _) => {
                (bits >= 64 || value >> bits == 0).then(|| module.const_bits(ty, value))
            }
            (Self::Int(value), TypeKind::Int { .. }) => {
                let fits = bits >= 127 || (-1 << (bits - 1)..1 << bits).contains(&value);
                let fill = (value >> 127) as u64;
                fits.then(|| module.const_wide(ty, [value as u64, (value >> 64) as u64, fill, fill]))
            }
            (Self::Int(value), _) => float(module, ty, value as f64),
            (Self::Float(value), _) => float(module, ty, value),
            (Self::Bool(_), _) => None,
        }
    }
}

fn float(module: &mut Module, ty: Type, number: f64) -> Option<Value> {
    let constant = module.const_float(ty, number)?;
    (module.as_float(constant)?.is_finite() == number.is_finite()).then_some(constant)
}

/// Replaces the specialization constants with these ids by constants, and folds the module-level
/// expressions, lengths and workgroup sizes that follow from them. Of two values for one id, the later counts.
///
/// ```
/// use tepui_ir::Module;
/// use tepui_opt::{SpecValue, specialize};
///
/// let mut module = Module::parse(
///     "tepui 1
///      @count = spec_constant 1 [id(0)]
///      var @tile: shared array<f32, @count>",
/// )?;
/// specialize(&mut module, &[(0, SpecValue::Int(64))])?;
/// assert!(module.to_string().contains("array<f32, 64>"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If no constant has one of the ids, a value does not fit its constant's type, or the values make the
/// module invalid, as by giving an array no elements, or more than fit before the next member of its block.
/// Only in the last case has the module changed.
pub fn specialize(module: &mut Module, values: &[(u32, SpecValue)]) -> Result<Progress, Error> {
    let declared = spec_constants(module);
    if let Some((id, _)) = values.iter().find(|(id, _)| !declared.iter().any(|(other, _)| other == id)) {
        return Err(no_such_constant(module, &format!("has the id {id}")));
    }
    if values.is_empty() {
        return Ok(Progress::Unchanged);
    }
    let mut replacements = Vec::new();
    for (id, inst) in declared {
        let Some(&(_, value)) = values.iter().rfind(|(other, _)| *other == id) else { continue };
        let ty = module.type_of(module.result(inst));
        let constant = value.constant(module, ty).ok_or_else(|| {
            let (constant, ty) = (describe(module, id, inst), module.types().display(ty));
            Error::invalid(format!(
                "the value for specialization constant {constant} does not fit its type, {ty}"
            ))
        })?;
        replacements.push((inst, constant));
    }
    substitute(module, &replacements)
}

/// Replaces every specialization constant by its default, and folds as [`specialize`] does.
///
/// # Errors
///
/// If the defaults make the module invalid. It is specialized all the same, so its declarations can be read.
pub fn specialize_to_defaults(module: &mut Module) -> Result<Progress, Error> {
    let defaults: Vec<_> =
        spec_constants(module).iter().map(|&(_, inst)| (inst, module.operand(inst, 0))).collect();
    substitute(module, &defaults)
}

/// The id of the specialization constant that has this name.
///
/// ```
/// let module = tepui_ir::Module::parse("tepui 1 @count = spec_constant 1 [id(3)]")?;
/// assert_eq!(tepui_opt::spec_id_by_name(&module, "count")?, 3);
/// let error = tepui_opt::spec_id_by_name(&module, "size").unwrap_err();
/// assert!(error.to_string().ends_with("the module has 3 (`count`)"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If none has it, or two with different ids do.
pub fn spec_id_by_name(module: &Module, name: &str) -> Result<u32, Error> {
    let named =
        spec_constants(module).into_iter().filter(|&(_, inst)| **module.name(module.result(inst)) == *name);
    let mut ids = named.map(|(id, _)| id);
    let id = ids.next().ok_or_else(|| no_such_constant(module, &format!("is called `{name}`")))?;
    match ids.find(|&other| other != id) {
        Some(other) => Err(Error::invalid(format!(
            "specialization constants {id} and {other} are both called `{name}`; give an id"
        ))),
        None => Ok(id),
    }
}

/// The error for a constant that the module lacks, which lists those that it has.
fn no_such_constant(module: &Module, that: &str) -> Error {
    let known: Vec<_> = spec_constants(module).iter().map(|&(id, inst)| describe(module, id, inst)).collect();
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    Error::invalid(format!("no specialization constant {that}; the module has {known}"))
}

/// A constant's id, and its name if it has one.
fn describe(module: &Module, id: u32, inst: Inst) -> String {
    match &**module.name(module.result(inst)) {
        "" => id.to_string(),
        name => format!("{id} (`{name}`)"),
    }
}

fn spec_constants(module: &Module) -> Vec<(u32, Inst)> {
    let with_id = |inst| if let Op::SpecConstant(id) = module.op(inst) { Some((id, inst)) } else { None };
    module.insts(module.globals()).filter_map(with_id).collect()
}

/// Replaces these specialization constants, folds what depends on them, and checks the result.
fn substitute(module: &mut Module, replacements: &[(Inst, Value)]) -> Result<Progress, Error> {
    // There is work to do even with no replacements, if a module-level expression has only constant operands.
    if module.insts(module.globals()).all(|inst| matches!(module.op(inst), Op::Intrinsic(_))) {
        return Ok(Progress::Unchanged);
    }
    let had_overlap = find_overlap(module).is_some();
    replacements.iter().for_each(|&(inst, constant)| module.replace(inst, &[constant]));
    // The first round fixes the lengths of arrays. Only then can constants of those array types be folded.
    for _ in 0..2 {
        fold_globals(module);
        module.retype(|_, _| None, |module, _, ty| module.const_zero(ty));
    }
    module.validate()?;
    for ty in module.types().iter() {
        if let TypeKind::Array { length: Some(Extent::Fixed(length)), .. } = module.types().kind(ty)
            && i32::try_from(length).is_err()
        {
            return Err(Error::invalid(format!(
                "the specialization gives an array the length {}",
                length as i32
            )));
        }
    }
    if let Some(overlap) = find_overlap(module).filter(|_| !had_overlap) {
        return Err(Error::invalid(format!(
            "offsets and strides do not change with specialization: {overlap}"
        )));
    }
    let is_zero = |&size: &Value| module.as_signed(size).is_some_and(|size| size < 1);
    match module.entry_points().iter().find(|entry| entry.workgroup_size.iter().flatten().any(is_zero)) {
        Some(entry) => {
            Err(Error::invalid("a workgroup size must be positive")
                .at(format!("entry point {:?}", entry.name)))
        }
        None => Ok(Progress::Changed),
    }
}
