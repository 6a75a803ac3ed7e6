//! The description of the target: the built-in `scalar`, changed where LLVM or a triple differs from it.

use tepui::Options;
use tepui::exec::Job;
use tepui::ir::{AluOp, Binding, BuiltIn, Error, Modes, Op};
use tepui::lower::{Features, Target};
use tepui::opt::SpecValue;
use tepui::opt::rules::{FUSE_FMA, RuleSet, SCALAR_ALGEBRA};

use crate::Triple;

/// Where tepui takes the address table to be bound. The kernel gets it as its first argument instead.
pub(crate) const TABLE: Binding = Binding { set: u32::MAX, binding: 0 };

/// What `scalar` lacks and LLVM has. Integer division stays expanded, since on the host a divisor of 0 would trap.
const NATIVE: Features = Features::SPLIT_INT64
    .union(Features::VECTOR_BITCASTS)
    .union(Features::FLOAT_DIVISION)
    .union(Features::DOUBLE_DIVISION)
    .union(Features::UNIT_CLAMPS);

/// What `scalar` has and LLVM has no instruction for. LLVM finds most of these again in their expansions.
const EXPANDED: Features = Features::BIT_FIELDS
    .union(Features::CARRIES)
    .union(Features::MIN_MAX)
    .union(Features::SATURATE)
    .union(Features::RECIPROCAL)
    .union(Features::HALF_PACKING)
    .union(Features::WORD_SHUFFLES);

pub(crate) fn options(triple: Triple, job: &Job) -> Result<Options, Error> {
    let mut options = Options::scalar();
    options.spec = job.spec.iter().map(|(&id, &bits)| (id, SpecValue::Bits(bits))).collect();
    options.robust = job.robust_buffer_access;

    // There are no descriptors: a buffer is an address and a size in a table.
    options.lower_io = Some("ubo=global64,ssbo=global64,global=global64".parse()?);
    options.address_table = Some(TABLE);

    let lacks = (options.legalize.features() - NATIVE) | EXPANDED;
    options.legalize = Target::new(lacks).with_policy(|module, inst, choice| {
        if let Op::Alu(AluOp::UMin | AluOp::UMax | AluOp::SMin | AluOp::SMax) = module.op(inst) {
            choice.features -= Features::MIN_MAX;
        }
    });

    // Unlike `scalar`, it fuses no bit fields.
    options.optimizer.rules = RuleSet::new().with_early(SCALAR_ALGEBRA)?.with_late(FUSE_FMA)?;

    // Every subgroup operation is made of ballots and shuffles, and subgroups fill in the order of the local index.
    let back_end = options.back_end.get_or_insert_default();
    back_end.subgroup_size = Some(triple.subgroup_size());
    back_end.has_subgroup_op = |_| false;
    let derived = back_end.lower_system_values.get_or_insert_default();
    derived.extend([BuiltIn::SubgroupId, BuiltIn::SubgroupLocalInvocationId]);
    // Each lane may read an entry of the table of its own.
    back_end.uniform_descriptors = Modes::empty();
    Ok(options)
}
