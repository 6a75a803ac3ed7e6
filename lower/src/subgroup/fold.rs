//! Folds what follows from a fixed subgroup size. For subgroups of 32 in a workgroup of 80:
//!
//! ```text
//! %size = system_value SubgroupSize        %size is 32
//! %count = system_value NumSubgroups   =>  %count is 3
//! %votes = subgroup.ballot %c              %all = subgroup.ballot %c
//!                                          %votes = construct (extract %all, 0), 0, 0, 0
//! ```
//!
//! One walk finds the ballots and the reads of subgroup built-ins. Those whose value is known become constants. A ballot
//! or a mask is rebuilt with zeros in the words past the subgroup, and the optimizer then drops the work on those.

use tepui_ir::analysis::Uses;
use tepui_ir::{Builder, BuiltIn, Error, Inst, Module, Op, Progress, Subgroup, SubgroupOp, Value};

use super::built_ins::{BuiltInRead, workgroup_invocations};
use super::{check_size, single};

/// Replaces what follows from the subgroup's `size` with constants. Run it before the optimizer, so that loops over a
/// subgroup unroll.
///
/// | What | Becomes a constant |
/// |---|---|
/// | `SubgroupSize` | Always |
/// | `NumSubgroups` | If the workgroup's size is constant |
/// | `SubgroupId` | If the workgroup fits in one subgroup |
/// | The words of ballots and masks | Those past the subgroup |
/// | `SubgroupLocalInvocationId` and the masks | If `size` is 1 |
///
/// If `size` is 1, no subgroup operation is left either, and no barrier waits for the subgroup.
///
/// # Errors
///
/// If `size` is not a power of two up to 128, or it is 1 and the module has a group operation that is not known.
pub fn fold_subgroup_size(module: &mut Module, size: u32) -> Result<Progress, Error> {
    module.require_whole_program()?;
    check_size(size)?;
    let progress = if size == 1 { single::remove_subgroup_ops(module)? } else { Progress::Unchanged };
    let is_wanted = |op: &Op| match *op {
        Op::Subgroup(_) => true,
        Op::SystemValue(built_in) => is_about_subgroups(built_in),
        Op::DerefVar(variable) => module[variable].attributes.built_in.is_some_and(is_about_subgroups),
        _ => false,
    };
    if !module.has_op(is_wanted) {
        return Ok(progress);
    }
    let (invocations, words) = (workgroup_invocations(module), size.div_ceil(32));
    let mut folds: Vec<(Inst, Fold)> = module
        .all_insts()
        .filter_map(|inst| Some((inst, Fold::of(module, inst, size, invocations)?)))
        .collect();
    if folds.iter().any(|&(_, fold)| fold == Fold::HighWords) {
        let uses = Uses::new(module);
        let reads_high_words = |inst| {
            uses.of(module.result(inst))
                .any(|it| !matches!(module.op(it.inst), Op::Extract(at) if at < words))
        };
        folds.retain(|&(inst, fold)| fold != Fold::HighWords || reads_high_words(inst));
    }
    for &(inst, fold) in &folds {
        let value = fold.build(&mut Builder::before(module, inst), inst, words);
        module.replace(inst, &[value]);
    }
    Ok(progress | (!folds.is_empty()).into())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fold {
    /// The result is this number. In a vector, the lanes after the first are zero.
    Number(u32),
    /// The result is four words, of which those past the subgroup are zero.
    HighWords,
}

fn is_about_subgroups(built_in: BuiltIn) -> bool {
    use BuiltIn as B;
    matches!(
        built_in,
        B::SubgroupSize | B::SubgroupMaxSize | B::NumSubgroups | B::SubgroupId | B::SubgroupLocalInvocationId
    ) || (B::SubgroupEqMask..=B::SubgroupLtMask).contains(&built_in)
}

impl Fold {
    fn of(module: &Module, inst: Inst, size: u32, invocations: Option<u32>) -> Option<Self> {
        use BuiltIn as B;
        if module.op(inst) == Op::Subgroup(Subgroup::Basic(SubgroupOp::Ballot)) {
            return (size < 128).then_some(Self::HighWords);
        }
        let BuiltInRead { built_in, lane } = BuiltInRead::by(module, inst)?;
        let (types, ty) = (module.types(), module.type_of(module.result(inst)));
        let is_mask = (B::SubgroupEqMask..=B::SubgroupLtMask).contains(&built_in);
        Some(Self::Number(match built_in {
            _ if !types.is_int(ty) => return None,
            B::SubgroupSize | B::SubgroupMaxSize => size,
            B::NumSubgroups => invocations?.div_ceil(size),
            B::SubgroupId if invocations? <= size => 0,
            B::SubgroupLocalInvocationId if size == 1 => 0,
            _ if !is_mask => return None,
            _ if lane.is_some_and(|word| word >= size.div_ceil(32)) => 0,
            _ if size == 1 => {
                matches!(built_in, B::SubgroupEqMask | B::SubgroupGeMask | B::SubgroupLeMask).into()
            }
            _ => {
                return (size < 128 && (types.lanes(ty), types.bits(ty)) == (4, 32))
                    .then_some(Self::HighWords);
            }
        }))
    }

    fn build(self, b: &mut Builder<'_>, inst: Inst, words: u32) -> Value {
        let (op, operands, ty) = (b.op(inst), b.operands(inst), b.type_of(b.result(inst)));
        let scalar = b.types().scalar(ty);
        let mut lanes = vec![b.const_zero(scalar); b.types().lanes(ty) as usize];
        match self {
            Self::Number(number) => {
                lanes[0] = b.const_bits(scalar, number.into());
                if ty == scalar { lanes[0] } else { b.const_composite(ty, &lanes) }
            }
            Self::HighWords => {
                let whole = b.typed(op, &operands, ty);
                (0..words).for_each(|word| lanes[word as usize] = b.extract(whole, word));
                b.construct(ty, &lanes)
            }
        }
    }
}
