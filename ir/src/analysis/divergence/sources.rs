//! How each operation's results depend on which invocation runs it.

use crate::analysis::DerefPath;
use crate::{Access, AluOp, BuiltIn, Dimension, ImageOperands, Inst, Modes, Module, Op, Scan, Subgroup};
use crate::{SubgroupOp, Traits};

/// When an instruction's results are uniform.
pub(super) enum Rule {
    Divergent,
    Uniform,
    /// If all its operands are.
    AsOperands,
    /// If this operand is.
    AsOperand(usize),
    /// If either of its two operands is.
    AsEitherOperand,
}

fn as_operands_if(condition: bool) -> Rule {
    if condition { Rule::AsOperands } else { Rule::Divergent }
}

pub(super) fn rule(module: &Module, inst: Inst) -> Rule {
    match module.op(inst) {
        Op::Alu(_) | Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_) | Op::Reshape => {
            Rule::AsOperands
        }
        op if op.is_deref() => Rule::AsOperands,
        Op::PtrEqual | Op::PtrDiff | Op::PtrToInt | Op::ArrayLength | Op::PointerAt(..) => Rule::AsOperands,
        Op::ResourceIndex(_) | Op::BufferIndex | Op::BufferSize(..) => Rule::AsOperands,
        Op::SampledImage | Op::ImageOf | Op::TexelPointer | Op::Derivative(_) => Rule::AsOperands,
        Op::HandleAt(_) => Rule::AsOperands,
        Op::SystemValue(built_in) => as_operands_if(built_in.is_uniform()),
        Op::Load(access) => {
            let pointer = module.operand(inst, 0);
            let is_uniform_input = || {
                let variable = DerefPath::new(module, pointer).variable();
                variable.and_then(|input| module[input].attributes.built_in).is_some_and(BuiltIn::is_uniform)
            };
            let modes = module.modes_of(pointer);
            as_operands_if(if modes == Modes::INPUT { is_uniform_input() } else { is_common(modes, access) })
        }
        Op::LoadAt(site, access) => as_operands_if(is_common(module[site].mode.into(), access)),
        Op::Image(image) => {
            // An attachment is read relative to the fragment.
            let ty = module.types().as_image(module.type_of(module.operand(inst, 0)));
            let is_attachment =
                ty.is_none_or(|ty| matches!(ty.dimension, Dimension::Subpass | Dimension::Tile));
            let is_watched = image.options.intersects(ImageOperands::VOLATILE | ImageOperands::MAKE_VISIBLE);
            as_operands_if(!is_attachment && !is_watched)
        }
        Op::Subgroup(subgroup) => across_subgroup(subgroup),
        Op::Intrinsic(intrinsic) => match module[intrinsic].effects.traits {
            traits if traits.contains(Traits::UNIFORM) => Rule::Uniform,
            traits => as_operands_if(traits.contains(Traits::KEEPS_UNIFORM)),
        },
        _ => Rule::Divergent,
    }
}

/// Whether one address holds the same for all. A load that may see another invocation's store does not count.
fn is_common(modes: Modes, access: Access) -> bool {
    let common =
        Modes::UBO | Modes::SSBO | Modes::GLOBAL | Modes::SHARED | Modes::PUSH_CONSTANT | Modes::UNIFORM;
    common.contains(modes) && access.is_plain()
}

fn across_subgroup(subgroup: Subgroup) -> Rule {
    use AluOp::{And, FMax, FMin, IAnd, IOr, Or, SMax, SMin, UMax, UMin};
    use SubgroupOp::*;
    match subgroup {
        Subgroup::Basic(All | Any | AllEqual | BroadcastFirst | Ballot) => Rule::Uniform,
        Subgroup::Basic(BallotBit | BallotFindLsb | BallotFindMsb) => Rule::AsOperands,
        Subgroup::Basic(Broadcast | Shuffle) => Rule::AsEitherOperand,
        Subgroup::Basic(ShuffleXor | ShuffleUp | ShuffleDown | QuadBroadcast | QuadSwap) => {
            Rule::AsOperand(0)
        }
        Subgroup::Basic(Elect | InverseBallot) => Rule::Divergent,
        Subgroup::BallotCount(scan) => as_operands_if(scan == Scan::Reduce),
        Subgroup::Combine(_, Scan::Reduce) => Rule::Uniform,
        // However many copies of one value these combine, they give that value.
        Subgroup::Combine(op, scan) => as_operands_if(
            scan != Scan::Exclusive
                && matches!(op, UMin | UMax | SMin | SMax | FMin | FMax | IAnd | IOr | And | Or),
        ),
    }
}

impl BuiltIn {
    /// Whether every device gives this input the same value throughout a subgroup.
    pub fn is_uniform(self) -> bool {
        let of_dispatch = [Self::NumWorkgroups, Self::WorkgroupSize, Self::LaunchSizeKHR, Self::DeviceIndex];
        let of_subgroup = [Self::WorkgroupId, Self::SubgroupId, Self::SubgroupSize, Self::NumSubgroups];
        let of_draw = [Self::BaseVertex, Self::BaseInstance, Self::DrawIndex];
        of_dispatch.contains(&self) || of_subgroup.contains(&self) || of_draw.contains(&self)
    }
}
