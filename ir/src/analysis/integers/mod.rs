//! Known bits and ranges of integers.
//!
//! A question follows a value's definition back through a few operations, and keeps nothing, so a pass may ask between
//! any two edits. The answers hold on every device: nothing is concluded from a result that SPIR-V leaves undefined, such
//! as that of too wide a shift, or from one that may be computed in 16 bits.

mod counted_loop;
mod known;

pub use counted_loop::CountedLoop;
pub use known::KnownInt;

use crate::{AluOp, BuiltIn, Constant, Definition, Flags, InstView, Mode, Module, Op, Shuffle, Type, Value};

/// How many definitions one question may read. It keeps every caller linear.
const FUEL: u32 = 10;

/// The most entry points whose workgroup sizes are compared.
const MOST_ENTRY_POINTS: usize = 8;

/// What is known of an integer or a boolean, or of every lane of a vector of them.
///
/// `None` for another type, or past 64 bits.
///
/// ```
/// # use tepui_ir::{Module, analysis::known_int};
/// let module = Module::parse("tepui 1 fn @f(%x: u32) -> u32 { %y = iand %x, 15  %z = imul %y, 4  return %z }")?;
/// let product = module.result(module.all_insts().nth(1).unwrap());
/// let known = known_int(&module, product).unwrap();
/// assert_eq!((known.max(), known.zeros() & 3), (60, 3));
/// # Ok::<(), tepui_ir::ParseError>(())
/// ```
pub fn known_int(module: &Module, value: Value) -> Option<KnownInt> {
    known_int_given(module, value, &[])
}

/// As [`known_int`], given what is known of some parameters of regions, such as a [loop's counter](CountedLoop).
pub fn known_int_given(module: &Module, value: Value, parameters: &[(Value, KnownInt)]) -> Option<KnownInt> {
    KnownIntQuery { module, parameters, fuel: FUEL }.of(value)
}

/// As [`known_int`], reading this many definitions.
pub(super) fn known_int_within(module: &Module, value: Value, fuel: u32) -> Option<KnownInt> {
    KnownIntQuery { module, parameters: &[], fuel }.of(value)
}

struct KnownIntQuery<'a> {
    module: &'a Module,
    parameters: &'a [(Value, KnownInt)],
    fuel: u32,
}

impl KnownIntQuery<'_> {
    fn of(&mut self, value: Value) -> Option<KnownInt> {
        let module = self.module;
        let bits = width(module, module.type_of(value))?;
        let known = match module.definition(value) {
            Definition::Constant => of_constant(module, value, bits),
            Definition::Parameter(..) => self.parameters.iter().find(|it| it.0 == value).map(|it| it.1),
            Definition::Result(inst, _) => self.of_result(module.view(inst), bits),
        };
        Some(known.unwrap_or(KnownInt::any(bits)))
    }

    fn of_result(&mut self, view: InstView, bits: u32) -> Option<KnownInt> {
        self.fuel = self.fuel.checked_sub(1)?;
        if view.flags().contains(Flags::RELAXED) {
            return None;
        }
        match *view.op() {
            Op::Alu(op) => self.of_alu(view, op, bits),
            Op::Extract(lane) => {
                let vector = view.operand(0);
                let read = self.module.producer(vector).map(|inst| self.module.view(inst));
                read.and_then(|read| of_built_in(self.module, read, Some(lane), bits))
                    .or_else(|| self.of(vector))
            }
            Op::Shuffle(shuffle) if shuffle.lanes().contains(&Shuffle::UNDEFINED) => None,
            Op::Construct | Op::Insert(_) | Op::Shuffle(_) => {
                let first = self.of(view.operand(0)).filter(|first| first.bits() == bits)?;
                view.iter_operands().skip(1).try_fold(first, |all, part| Some(all.join(self.of(part)?)))
            }
            _ => of_built_in(self.module, view, None, bits),
        }
    }

    fn of_alu(&mut self, view: InstView, op: AluOp, bits: u32) -> Option<KnownInt> {
        use AluOp::*;
        let flags = view.flags();
        let mut operand = |index| self.of(view.operand(index));
        // These are the ops of which one unknown operand settles the matter, so that the other need not be read.
        let telling =
            |known: Option<KnownInt>| known.filter(|it| !it.is_any() || flags.intersects(Flags::PROMISES));
        let non_negative = |known: Option<KnownInt>| known.filter(|it| it.is_non_negative());
        Some(match op {
            IAdd => {
                let (b, a) = (telling(operand(1))?, operand(0)?);
                a.add(b, promised_limit(flags, a, b))
            }
            IMul => {
                let (b, a) = (operand(1)?, operand(0)?);
                a.multiply(b, promised_limit(flags, a, b))
            }
            ISub => telling(operand(0))?.subtract(operand(1)?),
            INeg => KnownInt::constant(bits, 0).subtract(operand(0)?),
            UDiv => operand(0)?.divide(operand(1)?)?,
            UMod => operand(0)?.remainder(operand(1)?)?,
            SDiv => non_negative(operand(0))?.divide(non_negative(operand(1))?)?,
            SRem | SMod => non_negative(operand(0))?.remainder(non_negative(operand(1))?)?,
            IAnd | And => operand(1)?.and(operand(0)?),
            IOr | Or => operand(1)?.or(operand(0)?),
            IXor | Xor => telling(operand(1))?.xor(operand(0)?),
            INot | Not => operand(0)?.not(),
            Shl => operand(0)?.shift_left(operand(1)?)?,
            UShr => operand(0)?.shift_right(operand(1)?)?,
            SShr => non_negative(operand(0))?.shift_right(operand(1)?)?,
            UMin => operand(0)?.lesser(operand(1)?),
            UMax => operand(0)?.greater(operand(1)?),
            SMin => operand(0)?.flip_sign().lesser(operand(1)?.flip_sign()).flip_sign(),
            SMax => operand(0)?.flip_sign().greater(operand(1)?.flip_sign()).flip_sign(),
            Select => match operand(0)?.as_constant() {
                Some(holds) => operand(2 - holds as usize)?,
                None => operand(1)?.join(operand(2)?),
            },
            UBitField => {
                let (offset, count) = (operand(1)?, operand(2)?.as_constant()?);
                let fits = count > 0 && offset.max().saturating_add(count) <= bits.into();
                let mask = KnownInt::constant(bits, fits.then(|| u64::MAX >> (64 - count))?);
                operand(0)?.shift_right(offset)?.and(mask)
            }
            BitCount => KnownInt::any(bits).within(0, operand(0)?.bits().into()),
            UConvert => operand(0)?.resize(bits),
            SConvert => operand(0)?.resize_signed(bits),
            Bitcast => operand(0).filter(|source| source.bits() == bits)?,
            IEq => operand(0)?.is_equal(operand(1)?),
            INe => operand(0)?.is_equal(operand(1)?).not(),
            ULt | UGe | UGt | ULe | SLt | SGe | SGt | SLe => {
                let (mut a, mut b) = (operand(0)?, operand(1)?);
                if matches!(op, SLt | SGe | SGt | SLe) {
                    (a, b) = (a.flip_sign(), b.flip_sign());
                }
                match op {
                    ULt | SLt => a.is_less(b),
                    UGe | SGe => a.is_less(b).not(),
                    UGt | SGt => b.is_less(a),
                    _ => b.is_less(a).not(),
                }
            }
            _ => return None,
        })
    }
}

#[inline]
fn width(module: &Module, ty: Type) -> Option<u32> {
    let types = module.types();
    match ty {
        Type::U32 | Type::I32 => Some(32),
        _ if types.is_bool(ty) => Some(1),
        _ => Some(types.bits(ty)).filter(|&bits| types.is_int(ty) && bits <= 64),
    }
}

fn of_constant(module: &Module, value: Value, bits: u32) -> Option<KnownInt> {
    let of_lane = |&lane: &Value| Some(KnownInt::constant(bits, module.as_bits(lane)?));
    match module.constant(value)? {
        Constant::Composite(lanes) => {
            lanes[1..].iter().try_fold(of_lane(&lanes[0])?, |all, lane| Some(all.join(of_lane(lane)?)))
        }
        _ => of_lane(&value),
    }
}

/// The most that a sum or a product with these flags promises to be.
fn promised_limit(flags: Flags, a: KnownInt, b: KnownInt) -> Option<u64> {
    if flags.contains(Flags::NO_SIGNED_WRAP) && a.is_non_negative() && b.is_non_negative() {
        Some(a.unsigned_limit() >> 1)
    } else {
        flags.contains(Flags::NO_UNSIGNED_WRAP).then(|| a.unsigned_limit())
    }
}

/// The range of an invocation's place in its workgroup, if that is what the instruction reads.
fn of_built_in(module: &Module, read: InstView, mut lane: Option<u32>, bits: u32) -> Option<KnownInt> {
    let built_in = match *read.op() {
        Op::SystemValue(built_in) => built_in,
        Op::Load(_) => {
            let mut deref = module.view(module.producer(read.operand(0))?);
            if let Op::DerefArray = deref.op() {
                lane = Some(u32::try_from(module.as_bits(deref.operand(1))?).ok()?);
                deref = module.view(module.producer(deref.operand(0))?);
            }
            let Op::DerefVar(variable) = *deref.op() else { return None };
            module[variable].attributes.built_in.filter(|_| module[variable].mode == Mode::Input)?
        }
        _ => return None,
    };
    let count_in = |size: [Value; 3]| {
        let [x, y, z] = size.map(|extent| module.as_bits(extent));
        match (built_in, lane) {
            (BuiltIn::LocalInvocationIndex, None) => x?.checked_mul(y?)?.checked_mul(z?),
            (BuiltIn::LocalInvocationId, None) => Some(x?.max(y?).max(z?)),
            (BuiltIn::LocalInvocationId, Some(lane)) => *[x, y, z].get(lane as usize)?,
            _ => None,
        }
    };
    // Another module's entry point may call this code.
    if module.may_have_linkage() {
        return None;
    }
    let entries = Some(module.entry_points()).filter(|entries| entries.len() <= MOST_ENTRY_POINTS)?;
    let most = entries.iter().try_fold(0, |most, entry| Some(count_in(entry.workgroup_size?)?.max(most)))?;
    Some(KnownInt::any(bits).within(0, most.checked_sub(1)?))
}
