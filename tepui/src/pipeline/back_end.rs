//! The part of a target's description that only a back end which makes machine code has.

use std::fmt;
use std::sync::Arc;

use crate::Module;
use crate::ir::{Builder, BuiltIn, Error, Modes, Subgroup, Value};
use crate::lower::{AccessRequest, AccessShape, Discard, HandleRequest, Preamble, Resources};

type HandleNumbers = dyn Fn(&mut Builder<'_>, HandleRequest) -> Result<Value, Error> + Send + Sync;
type AccessPolicy = dyn Fn(&Module, &AccessRequest, AccessShape) -> AccessShape + Send + Sync;

/// The built-ins that most hardware lacks.
pub(super) const DERIVED: &[BuiltIn] = &[
    BuiltIn::GlobalInvocationId,
    BuiltIn::LocalInvocationIndex,
    BuiltIn::NumSubgroups,
    BuiltIn::SubgroupEqMask,
    BuiltIn::SubgroupGeMask,
    BuiltIn::SubgroupGtMask,
    BuiltIn::SubgroupLeMask,
    BuiltIn::SubgroupLtMask,
];

/// The form in which a back end wants a module, beyond what the rest of [`Options`](crate::Options) says.
///
/// With one, specialization constants that are given no value take their defaults, and the legalizer's target is
/// [native](crate::lower::Target::native). The default leaves one function with plain control flow, and no derefs but
/// those of the buffers and shared memory that [`Options::lower_io`](crate::Options::lower_io) does not name.
///
/// ```
/// use tepui::{BackEnd, Options, Pipeline, lower::Features};
///
/// let mut back_end = BackEnd::default();
/// back_end.subgroup_size = Some(32);
///
/// let mut options = Options::default();
/// options.optimize = true;
/// options.lower_io = Some(Default::default());
/// options.legalize = (Features::SCALARIZE | Features::SPLIT_INT64).into();
/// options.back_end = Some(back_end);
/// # let mut module = tepui::read(b"tepui 1 entry compute \"main\" @main [workgroup_size(1, 1, 1)] fn @main() {}")?;
/// Pipeline::standard(options).run(&mut module)?;
/// # Ok::<(), tepui::Error>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct BackEnd {
    /// Whether every call is inlined, as by default. Otherwise a pass may refuse a pointer that is passed to a function.
    pub inline_all_functions: bool,
    /// Turns built-in inputs into [system values](crate::lower::lower_system_values), and computes those in the list from
    /// others. The default list has the global id, the local index, the subgroup count and the subgroup masks.
    pub lower_system_values: Option<Vec<BuiltIn>>,
    /// Whether inputs and outputs are [reached by location](crate::lower::lower_stage_io), as by default. That turns
    /// built-in inputs into system values too.
    pub lower_stage_io: bool,
    /// Whether images and samplers are [reached by number](crate::lower::lower_handles), as by default.
    pub lower_handles: bool,
    /// Builds those numbers, as the callback of [`lower_handles`](crate::lower::lower_handles) does. By default they are indices into a [`HandleTable`](crate::lower::HandleTable).
    pub handle_numbers: Option<Arc<HandleNumbers>>,
    /// Finds buffers in the driver's own descriptor layout, in place of `resource_index` or an address table.
    pub resources: Option<Arc<dyn Resources + Send + Sync>>,
    /// Is given the shape that [`Options::shape_accesses`](crate::Options::shape_accesses) picks for an access, and returns
    /// the one to use. It serves where the limits differ between modes, say.
    pub access_policy: Option<Arc<AccessPolicy>>,
    /// Whether read-only tables [become constant data](crate::lower::lower_constant_data), as by default.
    pub constant_data: bool,
    /// The bytes in the largest local whose computed indices [become selects](crate::lower::locals_to_selects): 64 by
    /// default.
    pub locals_to_selects: u32,
    /// Whether other indexed locals, and private variables, [go to scratch memory](crate::lower::locals_to_scratch), as by
    /// default. Turn it off if [`Options::lower_io`](crate::Options::lower_io) gives those modes a format.
    pub locals_to_scratch: bool,
    /// The size of every subgroup, which is [folded](crate::lower::fold_subgroup_size), and for which subgroup operations
    /// [become ballots and shuffles](crate::lower::lower_subgroup_ops). By default there is none, and they all stay.
    pub subgroup_size: Option<u32>,
    /// Which other subgroup operations the machine has, and so stay even then. By default it has none.
    pub has_subgroup_op: fn(Subgroup) -> bool,
    /// Whether cooperative matrices [become arrays and shuffles](crate::lower::lower_cooperative_matrices), which needs a
    /// [`subgroup_size`](Self::subgroup_size). By default they stay.
    pub lower_cooperative_matrices: bool,
    /// Whether an atomic at a uniform address is [done once for the subgroup](crate::lower::combine_uniform_atomics). By
    /// default it is not.
    pub combine_uniform_atomics: bool,
    /// The modes whose descriptors must be the same throughout a subgroup, so that a non-uniform access
    /// [becomes a loop](crate::lower::lower_non_uniform_access). By default there are none.
    pub uniform_descriptors: Modes,
    /// The one way in which the machine discards fragments. By default it has both.
    pub discard: Option<Discard>,
    /// What the machine's [preambles](crate::lower::move_to_preamble) hold. By default it has none.
    pub preamble: Option<Preamble>,
    /// Whether only [plain ifs and loops](crate::lower::reduce_control_flow) are left, as by default.
    pub plain_control_flow: bool,
}

impl Default for BackEnd {
    fn default() -> Self {
        Self {
            inline_all_functions: true,
            lower_system_values: Some(DERIVED.to_vec()),
            lower_stage_io: true,
            lower_handles: true,
            handle_numbers: None,
            resources: None,
            access_policy: None,
            constant_data: true,
            locals_to_selects: 64,
            locals_to_scratch: true,
            subgroup_size: None,
            has_subgroup_op: |_| false,
            lower_cooperative_matrices: false,
            combine_uniform_atomics: false,
            uniform_descriptors: Modes::empty(),
            discard: None,
            preamble: None,
            plain_control_flow: true,
        }
    }
}

impl fmt::Debug for BackEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BackEnd")
            .field("inline_all_functions", &self.inline_all_functions)
            .field("lower_system_values", &self.lower_system_values)
            .field("lower_stage_io", &self.lower_stage_io)
            .field("lower_handles", &self.lower_handles)
            .field("constant_data", &self.constant_data)
            .field("locals_to_selects", &self.locals_to_selects)
            .field("locals_to_scratch", &self.locals_to_scratch)
            .field("subgroup_size", &self.subgroup_size)
            .field("lower_cooperative_matrices", &self.lower_cooperative_matrices)
            .field("combine_uniform_atomics", &self.combine_uniform_atomics)
            .field("uniform_descriptors", &self.uniform_descriptors)
            .field("discard", &self.discard)
            .field("preamble", &self.preamble)
            .field("plain_control_flow", &self.plain_control_flow)
            .finish_non_exhaustive()
    }
}
