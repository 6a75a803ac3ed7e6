//! When an instruction's results are the same throughout a subgroup: the helpers of the op table's `uniform` column.

use crate::analysis::DerefPath;
use crate::{Access, AluOp, BuiltIn, Dimension, Image, ImageOperands, Inst, Modes, Module, Scan, Subgroup};
use crate::{SubgroupOp, Traits};

/// When an instruction's results are uniform.
pub(crate) enum Uniformity {
    Divergent,
    Uniform,
    /// If all its operands are.
    AsOperands,
    /// If this operand is.
    AsOperand(usize),
    /// If either of its two operands is.
    AsEitherOperand,
}

pub(crate) fn as_operands_if(condition: bool) -> Uniformity {
    if condition { Uniformity::AsOperands } else { Uniformity::Divergent }
}

pub(crate) fn of_load(module: &Module, inst: Inst, access: Access) -> Uniformity {
    let pointer = module.operand(inst, 0);
    if module.modes_of(pointer) != Modes::INPUT {
        return of_memory(module.modes_of(pointer), access);
    }
    let built_in =
        DerefPath::new(module, pointer).variable().and_then(|input| module[input].attributes.built_in);
    as_operands_if(built_in.is_some_and(BuiltIn::is_uniform))
}

/// A load is as uniform as its address if all invocations see the same memory, and it is neither volatile nor coherent.
pub(crate) fn of_memory(modes: Modes, access: Access) -> Uniformity {
    let common = Modes::UBO
        | Modes::SSBO
        | Modes::GLOBAL
        | Modes::SHARED
        | Modes::PUSH_CONSTANT
        | Modes::UNIFORM
        | Modes::CONSTANT;
    as_operands_if(common.contains(modes) && access.is_plain())
}

pub(crate) fn of_image(module: &Module, inst: Inst, image: Image) -> Uniformity {
    // An attachment is read relative to the fragment.
    let ty = module.types().as_image(module.type_of(module.operand(inst, 0)));
    let is_attachment = ty.is_none_or(|ty| matches!(ty.dimension, Dimension::Subpass | Dimension::Tile));
    let sees_stores = image.options.intersects(ImageOperands::VOLATILE | ImageOperands::MAKE_VISIBLE);
    as_operands_if(!is_attachment && !sees_stores)
}

pub(crate) fn of_intrinsic(traits: Traits) -> Uniformity {
    if traits.contains(Traits::UNIFORM) {
        Uniformity::Uniform
    } else {
        as_operands_if(traits.contains(Traits::KEEPS_UNIFORM))
    }
}

pub(crate) fn of_subgroup_op(subgroup: Subgroup) -> Uniformity {
    use AluOp::{And, FMax, FMin, IAnd, IOr, Or, SMax, SMin, UMax, UMin};
    use SubgroupOp::*;
    match subgroup {
        Subgroup::Basic(All | Any | AllEqual | BroadcastFirst | Ballot) => Uniformity::Uniform,
        Subgroup::Basic(BallotBit | BallotFindLsb | BallotFindMsb) => Uniformity::AsOperands,
        Subgroup::Basic(Broadcast | Shuffle) => Uniformity::AsEitherOperand,
        Subgroup::Basic(ShuffleXor | ShuffleUp | ShuffleDown | QuadBroadcast | QuadSwap) => {
            Uniformity::AsOperand(0)
        }
        Subgroup::Basic(Elect | InverseBallot) => Uniformity::Divergent,
        Subgroup::BallotCount(scan) => as_operands_if(scan == Scan::Reduce),
        Subgroup::Combine(_, Scan::Reduce) => Uniformity::Uniform,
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
        let of_kernel = [
            Self::WorkDim,
            Self::GlobalSize,
            Self::GlobalOffset,
            Self::EnqueuedWorkgroupSize,
            Self::SubgroupMaxSize,
            Self::NumEnqueuedSubgroups,
        ];
        of_kernel.contains(&self)
            || of_dispatch.contains(&self)
            || of_subgroup.contains(&self)
            || of_draw.contains(&self)
    }
}
