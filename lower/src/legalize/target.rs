//! What a caller says about its target.

use std::fmt;
use std::sync::Arc;

use tepui_ir::{AluOp, Inst, Module, Op, limits};

use super::Features;

type Policy<'p> = dyn Fn(&Module, Inst, &mut Choice) + Send + Sync + 'p;

/// What the legalizer cuts a module down to.
#[derive(Clone)]
pub struct Target<'p> {
    pub(super) features: Features,
    overruled: Features,
    /// Ops that the target has, each with the features that would otherwise take it away.
    exceptions: Vec<(AluOp, Features)>,
    pub(super) max_lanes: u32,
    pub(super) is_native: bool,
    policy: Option<Arc<Policy<'p>>>,
}

/// How one instruction is treated. A [policy](Target::with_policy) may change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// The features that apply to it. Those that change types hold for the whole module, whatever this says.
    ///
    /// [`FLOAT_DIVISION`](Features::FLOAT_DIVISION) and [`UNIT_CLAMPS`](Features::UNIT_CLAMPS) can be taken away but not
    /// added. If the target has one, its opposite applies nowhere.
    pub features: Features,
    /// The most lanes that it may work on at once. A longer vector goes in pieces of that many.
    pub lanes: u32,
}

impl<'p> Target<'p> {
    /// A target that lacks what these features name, and whose vectors have up to four lanes.
    pub fn new(features: Features) -> Self {
        let overruled = features.overruled();
        Self { features, overruled, exceptions: Vec::new(), max_lanes: 4, is_native: false, policy: None }
    }

    /// The same target, which also lacks what these features name, whatever [exceptions](Self::except) it had to them.
    #[must_use]
    pub fn with_features(mut self, more: Features) -> Self {
        self.exceptions.iter_mut().for_each(|(_, spared)| *spared -= more);
        let features = self.features | more;
        Self { features, overruled: features.overruled(), ..self }
    }

    /// The same target, which has what these features name.
    #[must_use]
    pub fn without_features(self, fewer: Features) -> Self {
        let features = self.features - fewer;
        Self { features, overruled: features.overruled(), ..self }
    }

    /// The same target, which has `op` although `features` name it among others.
    #[must_use]
    pub fn except(mut self, op: AluOp, features: Features) -> Self {
        self.exceptions.push((op, features));
        self
    }

    /// Sets the longest vector that [`Features::VECTOR_LENGTHS`] leaves.
    ///
    /// Less than 4 counts as 4, which texels, ballots and matrices need. A policy can narrow operations more.
    #[must_use]
    pub fn with_max_lanes(self, lanes: u32) -> Self {
        Self { max_lanes: lanes.clamp(4, limits::VECTOR_LANES), ..self }
    }

    /// Says that the result becomes machine code, so that SPIR-V's rules and the module's capabilities do not bind it.
    ///
    /// Otherwise a width conversion stays a whole vector where SPIR-V could not take its lanes apart, and 8-bit integers
    /// are widened to 16 bits only if the module declares `Int16`.
    #[must_use]
    pub fn native(self) -> Self {
        Self { is_native: true, ..self }
    }

    /// Lets `policy` change the choice for each instruction, the legalizer's own among them.
    ///
    /// ```
    /// # use tepui_ir::Type;
    /// # use tepui_lower::{Features, Target};
    /// // Scalar hardware that has instructions for pairs of halves.
    /// let target = Target::new(Features::MATRICES).with_policy(|module, inst, choice| {
    ///     let is_half = |&value| module.types().scalar(module.type_of(value)) == Type::F16;
    ///     choice.lanes = if module.results(inst).iter().any(is_half) { 2 } else { 1 };
    /// });
    /// ```
    #[must_use]
    pub fn with_policy(self, policy: impl Fn(&Module, Inst, &mut Choice) + Send + Sync + 'p) -> Self {
        Self { policy: Some(Arc::new(policy)), ..self }
    }

    /// Lets `earlier` change each choice before the policy that it has already does.
    pub(crate) fn with_earlier_policy(
        self,
        earlier: impl Fn(&Module, Inst, &mut Choice) + Send + Sync + 'p,
    ) -> Self {
        let later = self.policy.clone();
        self.with_policy(move |module, inst, choice| {
            earlier(module, inst, choice);
            later.iter().for_each(|policy| policy(module, inst, choice));
        })
    }

    /// The features that it was made with.
    pub fn features(&self) -> Features {
        self.features
    }

    /// Whether it has no feature and no policy, so that legalizing changes nothing.
    pub fn lacks_nothing(&self) -> bool {
        self.features.is_empty() && self.policy.is_none()
    }

    /// Whether every instruction's [`Choice`] has the feature.
    pub(super) fn always_has(&self, feature: Features) -> bool {
        (self.features - self.overruled).contains(feature)
            && self.policy.is_none()
            && self.exceptions.iter().all(|(_, spared)| !spared.contains(feature))
    }

    #[inline]
    pub(super) fn choose(&self, module: &Module, inst: Inst) -> Choice {
        let mut choice = Choice { features: self.features, lanes: limits::VECTOR_LANES };
        for &(op, spared) in &self.exceptions {
            if matches!(*module.view(inst).op(), Op::Alu(own) if own == op) {
                choice.features -= spared;
            }
        }
        if let Some(policy) = &self.policy {
            policy(module, inst, &mut choice);
            choice.lanes = choice.lanes.max(1);
        }
        choice.features -= self.overruled;
        choice
    }
}

impl Default for Target<'_> {
    fn default() -> Self {
        Self::new(Features::empty())
    }
}

impl From<Features> for Target<'_> {
    fn from(features: Features) -> Self {
        Self::new(features)
    }
}

impl fmt::Debug for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Target")
            .field("features", &self.features)
            .field("exceptions", &self.exceptions)
            .field("max_lanes", &self.max_lanes)
            .field("is_native", &self.is_native)
            .finish_non_exhaustive()
    }
}
