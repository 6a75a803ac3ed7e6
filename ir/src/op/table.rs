//! The table of operations: one row for each variant of [`Op`]. `docs/adding-an-op.md` walks through adding one.
//!
//! ```text
//! /// Documentation, which starts with the operands.
//! Variant(field: Type) = "name"(how the parser fills in the field): column: ..., column: ...;
//! ```
//!
//! An op with no fields leaves out both parentheses. A family such as `atomic.*`, whose fields are part of its name,
//! leaves out the name, and is spelled in `text/`. The columns come in this order. All but the first are optional.
//!
//! | Column | It gives | Besides the fields, it may use | If left out |
//! |---|---|---|---|
//! | `effects` | Its [`Effects`] | `module`, `inst` | |
//! | `uniform` | Its [`Uniformity`], for divergence analysis | `module`, `inst` | Its results may differ between invocations |
//! | `names` | The variable that it names | | None |
//! | `infer` | Its result type as an `Option`, with `void` for no result | `module`, `types`, the operands as `values`, the type of the `first` | Builders and text must state the type |
//! | `types` | A pattern for the types of `(operands, results)`, and the rule in words | `module`, `types` | Any types pass |
//! | `check` | Any further rule, as a `Result` | `module`, `types`, `op`, the types of its `operands` and `results` | |

use super::effects::{CONVERGENT, EXIT, OUTLIVING, PARTIAL, PURE, UNKNOWN};
use crate::analysis::uniformity::{self, Uniformity, Uniformity::AsOperands};
use crate::builder::infer;
use crate::text::Parser;
use crate::validate::instruction::*;
use crate::validate::interface::{check_io, check_named_variable};
use crate::validate::memory;
use crate::*;

/// Declares [`Op`], and for each column a method that matches on it.
///
/// A macro cannot invent names for its caller to use, so the table starts by listing those that its columns share.
macro_rules! declare_ops {
    (
        |$module:ident, $types:ident, $op:ident, $inst:ident, $operands:ident, $results:ident, $values:ident,
            $first:ident, $parser:ident|
        $($(#[$doc:meta])* $variant:ident $(($($field:ident: $ty:ty),+))? $(= $name:literal $(($($parsed:expr),+))?)?:
            effects: $effects:expr $(, uniform: $uniform:expr)? $(, names: $variable:expr)? $(, infer: $infer:expr)?
            $(, types: $pattern:pat $(if $guard:expr)? => $rule:literal)? $(, check: $check:expr)?;)*
    ) => {
        /// What an instruction does. Each variant names its operands in order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        // A tag of its own is quicker to match on than one that is packed into a field.
        #[repr(u8)]
        pub enum Op { $($(#[$doc])* $variant $(($($ty),+))?,)* }

        #[allow(unused_variables, reason = "most columns ignore most of a row's fields")]
        impl Op {
            /// The variable that it names itself, rather than through a site or an intrinsic's row.
            #[inline]
            pub fn variable(self) -> Option<Variable> {
                match self { $(Self::$variant $(($($field),+))? => or_else!($(Some($variable),)? None),)* }
            }

            /// Its name in the text form. It is empty for a family.
            pub(crate) fn fixed_name(self) -> &'static str {
                match self { $(Self::$variant { .. } => or_else!($($name,)? ""),)* }
            }

            /// The op with this fixed name. Fields that follow the name in the text are taken from the parser.
            pub(crate) fn parse(name: &str, $parser: &mut Parser<'_>) -> Result<Option<Self>, ParseError> {
                Ok(match name { $($($name => Some(Self::$variant $(($($parsed),+))?),)?)* _ => None })
            }

            #[inline]
            pub(crate) fn effects(self, $module: &Module, $inst: Inst) -> Effects {
                match self { $(Self::$variant $(($($field),+))? => $effects,)* }
            }

            pub(crate) fn uniformity(self, $module: &Module, $inst: Inst) -> Uniformity {
                match self { $(Self::$variant $(($($field),+))? => or_else!($($uniform,)? Uniformity::Divergent),)* }
            }

            /// The type of its only result, or `void` if it has none. `None` if the operands do not determine it.
            pub(crate) fn infer_result(self, $module: &mut Module, $values: &[Value]) -> Option<Type> {
                let ($types, $first) = ($module.types(), $values.first().map(|&value| $module.type_of(value)));
                match self { $(Self::$variant $(($($field),+))? => or_else!($($infer,)? None),)* }
            }

            pub(crate) fn check(self, $module: &Module, $operands: &[Type], $results: &[Type]) -> Result<(), Error> {
                let ($op, $types) = (self, $module.types());
                match self { $(Self::$variant $(($($field),+))? => {
                    $(ensure!(matches!(($operands, $results), $pattern $(if $guard)?), $rule);)?
                    or_else!($($check,)? Ok(()))
                })* }
            }
        }
    };
}

/// A column if the row has it, and else the default.
macro_rules! or_else {
    ($chosen:expr $(, $default:expr)?) => {
        $chosen
    };
}

declare_ops! {
    |module, types, op, inst, operands, results, values, first, parser|

    /// Arithmetic, logic, comparison or conversion.
    Alu(alu: AluOp): effects: Effects::new(alu.traits()), uniform: AsOperands,
        infer: infer::alu_result(module, alu, values), check: check_alu(types, alu, operands, results);
    /// `parts...`: a composite. A vector may be built from shorter vectors as well as scalars, or from
    /// one scalar for all its lanes.
    Construct = "construct": effects: PURE, uniform: AsOperands, infer: infer::joined_vector(module, values),
        types: (parts, &[ty]) if is_made_of(types, ty, parts) => "`construct` takes exactly the parts of its result";
    /// `composite`: its part at this index.
    Extract(index: u32) = "extract"(0): effects: PURE, uniform: AsOperands, infer: types.part(first?, index),
        types: (&[whole], &[part]) if types.part(whole, index) == Some(part)
            => "`extract` takes a composite and gives its part {index}";
    /// `composite, part`: the composite with the part at this index replaced.
    Insert(index: u32) = "insert"(0): effects: PURE, uniform: AsOperands, infer: first,
        types: (&[whole, part], &[ty]) if ty == whole && types.part(whole, index) == Some(part)
            => "`insert` takes a composite and its part {index}";
    /// `a, b`: a vector of lanes picked from both.
    Shuffle(shuffle: Shuffle) = "shuffle"(Shuffle::EMPTY): effects: PURE, uniform: AsOperands,
        infer: Some(types.scalar(first?)).map(|lane| module.types_mut().vector(lane, shuffle.lanes().len() as u32)),
        types: (&[a, b], &[ty]) if shuffle_fits(types, shuffle, a, b, ty)
            => "`shuffle` takes two vectors of one scalar type, and picks lanes that they have";
    /// `aggregate`: the same contents as another type of the same shape.
    Reshape = "reshape": effects: PURE, uniform: AsOperands,
        types: (&[from], &[to]) if types.same_shape(from, to) => "`reshape` takes and gives types of one shape";
    /// `default`: the specialization constant with this id. Only at module level.
    SpecConstant(id: u32) = "spec_constant"(0): effects: PURE, infer: first,
        types: (&[default], &[ty]) if ty == default && types.is_scalar(ty)
            => "`spec_constant` takes a scalar default and gives its type";

    /// A pointer to this variable.
    DerefVar(variable: Variable) = "deref.var"(parser.variable()?): effects: PURE, uniform: AsOperands, names: variable,
        infer: infer::pointer(Pointer::new(module[variable].mode, module[variable].ty), module),
        check: memory::check(module, op, operands, results);
    /// `parent`: a pointer to the member at this index.
    DerefStruct(index: u32) = "deref.struct"(0): effects: PURE, uniform: AsOperands,
        infer: infer::child(module, first?, |types, parent| Some(types.members(parent).get(index as usize)?.ty)),
        check: memory::check(module, op, operands, results);
    /// `parent, index`: a pointer to an element, column or lane. The index is signed, of any width.
    DerefArray = "deref.array": effects: PARTIAL, uniform: AsOperands,
        infer: infer::child(module, first?, Types::element), check: memory::check(module, op, operands, results);
    /// `parent`: every element of an array at once. Only copies use it, pairing wildcards in order.
    DerefWildcard = "deref.wildcard": effects: PURE, uniform: AsOperands,
        infer: infer::child(module, first?, Types::element), check: memory::check(module, op, operands, results);
    /// `source`: a pointer or a device address, as the result's pointer type, with this alignment.
    DerefCast(alignment: Alignment) = "deref.cast"(Alignment::default()): effects: PURE, uniform: AsOperands,
        check: memory::check(module, op, operands, results);
    /// `parent, index`: the pointer moved by that many strides, or by that many elements of the array
    /// that it points into where the memory has no layout.
    DerefPtrAsArray = "deref.ptr_as_array": effects: PARTIAL, uniform: AsOperands, infer: first,
        check: memory::check(module, op, operands, results);
    /// `a, b`: whether the pointers are equal.
    PtrEqual = "ptr_equal": effects: PURE, uniform: AsOperands, infer: Some(Type::BOOL),
        check: memory::check(module, op, operands, results);
    /// `a, b`: how many strides `a` lies past `b`.
    PtrDiff = "ptr_diff": effects: PARTIAL, uniform: AsOperands, infer: Some(Type::I32),
        check: memory::check(module, op, operands, results);
    /// `pointer`: its device address, as an integer or as two 32-bit words.
    PtrToInt = "ptr_to_int": effects: PURE, uniform: AsOperands, check: memory::check(module, op, operands, results);
    /// `pointer`: the length of the runtime array that it points to.
    ArrayLength = "array_length": effects: PARTIAL, uniform: AsOperands, infer: Some(Type::U32),
        check: memory::check(module, op, operands, results);
    /// `pointer`: what it points to, as a bare type.
    Load(access: Access) = "load"(Access::default()): effects: module.memory_effects(inst),
        uniform: uniformity::of_load(module, inst, access), infer: infer::loaded(types, first?),
        check: memory::check(module, op, operands, results);
    /// `pointer, value`.
    Store(access: Access) = "store"(Access::default()): effects: module.memory_effects(inst), infer: Some(Type::VOID),
        check: memory::check(module, op, operands, results);
    /// `target, source`: copies between pointees of one shape. The accesses are in the same order.
    Copy(target: Access, source: Access) = "copy"(Access::default(), Access::default()):
        effects: module.memory_effects(inst), infer: Some(Type::VOID),
        check: memory::check(module, op, operands, results);
    /// `pointer, data...`.
    Atomic(atomic: Atomic): effects: module.memory_effects(inst),
        infer: if atomic.op == AtomicOp::Store { Some(Type::VOID) } else { infer::loaded(types, first?) },
        check: memory::check(module, op, operands, results);
    /// Orders memory, waits for other invocations, or both.
    Barrier(barrier: Barrier) = "barrier"(Barrier::new(None, Scope::Device, Semantics::empty())):
        effects: module.memory_effects(inst), infer: Some(Type::VOID), types: ([], []) => "it takes and gives nothing";

    /// `element`: the opaque index of this buffer variable's descriptor. Outside arrays `element` is 0.
    ResourceIndex(variable: Variable) = "resource_index"(parser.variable()?): effects: PARTIAL, uniform: AsOperands,
        names: variable, infer: Some(Type::U32), check: memory::check(module, op, operands, results);
    /// `pointer`: the opaque index of a buffer that an intrinsic gave, as from a descriptor heap.
    BufferIndex = "buffer_index": effects: PARTIAL, uniform: AsOperands, infer: Some(Type::U32),
        check: memory::check(module, op, operands, results);
    /// `index`: the buffer's size in bytes, which may be rounded down to a multiple of this number.
    BufferSize(site: Site, granule: u32) = "buffer_size"(parser.site()?, 1): effects: PARTIAL, uniform: AsOperands,
        infer: Some(Type::U32), check: memory::check(module, op, operands, results);
    /// `address...`: the scalar, vector or device address there.
    LoadAt(site: Site, access: Access) = "load_at"(parser.site()?, Access::default()):
        effects: module.memory_effects(inst), uniform: uniformity::of_memory(module[site].mode.into(), access),
        check: memory::check(module, op, operands, results);
    /// `address..., value`.
    StoreAt(site: Site, access: Access) = "store_at"(parser.site()?, Access::default()):
        effects: module.memory_effects(inst), infer: Some(Type::VOID),
        check: memory::check(module, op, operands, results);
    /// `address..., data...`.
    AtomicAt(site: Site, atomic: Atomic): effects: module.memory_effects(inst),
        infer: infer::lowered_atomic(module, atomic, values), check: memory::check(module, op, operands, results);
    /// `address...`: the address as a pointer into an array, for an intrinsic's operand.
    PointerAt(site: Site, access: Access) = "pointer_at"(parser.site()?, Access::default()):
        effects: module.memory_effects(inst), uniform: AsOperands, check: memory::check(module, op, operands, results);

    /// The whole of a built-in input that does not change.
    SystemValue(built_in: BuiltIn) = "system_value"(parser.built_in()?): effects: PURE,
        uniform: uniformity::as_operands_if(built_in.is_uniform()),
        types: ([], &[ty]) if !types.holds_handle(ty) && types.held_pointers(ty).is_empty()
            => "`system_value` takes nothing, and gives no handle or pointer";
    /// `offset, ...`: see [`Io`].
    Io(io: Io): effects: module.io_effects(io, inst), names: io.variable,
        infer: (io.op == IoOp::StoreOutput).then_some(Type::VOID), check: check_io(module, io, operands, results);
    /// `name`: the handle from this variable that a driver knows by an integer, or by a vector of them.
    HandleAt(variable: Variable) = "handle_at"(parser.variable()?): effects: PARTIAL, uniform: AsOperands,
        names: variable,
        types: (&[name], &[ty]) if types.is_int(name) && types.holds_handle(ty) && !types.is_aggregate(ty)
            => "`handle_at` takes integers and gives one handle",
        check: check_named_variable(module, variable, Mode::Uniform);

    /// `image, ...`: see [`Image`].
    Image(image: Image): effects: module.image_effects(image, inst), uniform: uniformity::of_image(module, inst, image),
        infer: (image.op == ImageOp::Write).then_some(Type::VOID), check: check_image(types, image, operands, results);
    /// `image, sampler`: both as one handle.
    SampledImage = "sampled_image": effects: PURE, uniform: AsOperands,
        infer: Some(module.types_mut().intern(TypeKind::SampledImage(first?))),
        check: check_handle_op(types, op, operands, results);
    /// `sampled_image`: its image.
    ImageOf = "image_of": effects: PURE, uniform: AsOperands,
        infer: if let TypeKind::SampledImage(image) = types.kind(first?) { Some(image) } else { None },
        check: check_handle_op(types, op, operands, results);
    /// `image_pointer, coordinate, sample`: a pointer to one texel, for an atomic. Once handles are lowered,
    /// it takes the image itself.
    TexelPointer = "texel_pointer": effects: PARTIAL, uniform: AsOperands,
        infer: infer::pointer(Pointer::new(Mode::Image, types.as_image(types.as_pointer(first?)?.pointee)?.texel), module),
        check: check_handle_op(types, op, operands, results);
    /// `value`: its difference across the quad.
    Derivative(derivative: Derivative): effects: CONVERGENT, uniform: AsOperands, infer: first,
        types: (&[from], &[to]) if from == to && types.is_float(to) => "a derivative takes and gives one float type";
    /// `value, ...`: see [`Subgroup`].
    Subgroup(subgroup: Subgroup): effects: CONVERGENT, uniform: uniformity::of_subgroup_op(subgroup),
        infer: infer::subgroup_result(module.types_mut(), subgroup, first),
        types: (_, &[ty]) if subgroup_fits(types, subgroup, operands, ty) => "the types do not fit this subgroup operation";
    /// Makes the invocation a helper, whose stores and outputs no longer count.
    Demote = "demote": effects: CONVERGENT.reading(OUTLIVING).writing(OUTLIVING), infer: Some(Type::VOID),
        types: ([], []) => "it takes and gives nothing";
    /// Whether the invocation is a helper by now.
    IsHelper = "is_helper": effects: Effects::new(Traits::SIDE_EFFECT), infer: Some(Type::BOOL),
        types: ([], [Type::BOOL]) => "it gives one boolean";
    /// `arguments...`.
    Call(callee: Function) = "call"(parser.function_symbol()?): effects: UNKNOWN,
        infer: Some(module[callee].return_type), check: check_call(module, callee, operands, results);
    /// `operands...`: whatever the row says. It is an exit if the row has [`Traits::EXIT`].
    Intrinsic(row: Intrinsic): effects: module.intrinsic_effects(inst, row),
        uniform: uniformity::of_intrinsic(module[row].effects.traits),
        infer: infer::intrinsic_result(module, row, values), check: check_intrinsic(types, &module[row], operands, results);

    /// `condition`: runs the first of two regions if it holds, else the second.
    If = "if": effects: UNKNOWN, types: ([Type::BOOL], _) => "`if` takes one boolean";
    /// `selector, arguments...`: runs the region whose [`Case`](crate::Case) matches. The arguments are for
    /// the regions' parameters, one region after another, where they are not reached by falling through.
    Switch = "switch": effects: UNKNOWN,
        types: (&[ty, ..], _) if types.is_int(ty) && types.is_scalar(ty) && types.bits(ty) <= 64
            => "`switch` takes an integer of up to 64 bits";
    /// `arguments...`: runs the body, its first region, with these. The second is the continuing region.
    Loop = "loop": effects: UNKNOWN;
    /// Runs its one region. It is there to be broken out of.
    Block = "block": effects: UNKNOWN, types: ([], _) => "`block` takes nothing";

    /// `results...`: leaves this enclosing construct. The text form says `yield` for the innermost.
    Break(construct: Inst) = "break"(parser.label()?): effects: EXIT, types: (_, []) => "an exit gives nothing";
    /// `arguments...`: goes from the body of this enclosing loop to its continuing region.
    Continue(construct: Inst) = "continue"(parser.label()?): effects: EXIT, types: (_, []) => "an exit gives nothing";
    /// `arguments...`: goes from the end of a case to the next case.
    Fallthrough = "fallthrough": effects: EXIT, types: (_, []) => "an exit gives nothing";
    /// `arguments...`: goes from the end of a continuing region to the body.
    Repeat = "repeat": effects: EXIT, types: (_, []) => "an exit gives nothing";
    /// `condition, arguments..., results...`: at the end of a continuing region, leaves the loop with the
    /// results if the condition equals this value, and else repeats with the arguments.
    BreakIf(when: bool): effects: EXIT,
        types: ([Type::BOOL, ..], []) => "its condition must be a boolean, and an exit gives nothing";
    /// `value`, unless the function returns `void`.
    Return = "return": effects: EXIT, types: (_, []) => "an exit gives nothing";
    /// Ends the invocation.
    Terminate = "terminate": effects: EXIT.reading(OUTLIVING), types: ([], []) => "it takes and gives nothing";
    /// Ends the invocation or, as the device prefers, demotes it. SPIR-V's `OpKill`.
    Kill = "kill": effects: EXIT.reading(OUTLIVING), types: ([], []) => "it takes and gives nothing";
    /// Never runs.
    Unreachable = "unreachable": effects: EXIT, types: ([], []) => "it takes and gives nothing";
}
