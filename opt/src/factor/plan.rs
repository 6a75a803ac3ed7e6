//! Finds the factors that are worth taking out.
//!
//! A product `x = a * s` can go if each of its uses is in one of three kinds of [`Group`], each of which costs one instruction:
//!
//! | Uses | Become |
//! |---|---|
//! | `x1 * b1 + x2 + ...` | `(a1 * b1 + a2) * s + ...` |
//! | `x1 * b`, `x2 * b` | `a1 * (s * b)`, `a2 * (s * b)` |
//! | `a1 + x1`, `a2 + x2` | `a1 * (1 + s)`, `a2 * (1 + s)` |
//!
//! A product with a use that is alone in its group would cost what it saves, so it is left out.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tepui_ir::{Inst, Module, Op, Region, SideTable, Value};

use super::Operation;
use crate::edit::is_optimizable;
use crate::multimap::MultiMap;

/// A product with more uses than this stays.
const MOST_USES: usize = 8;

/// How often products are left out before a factor is given up.
const MOST_PRUNINGS: usize = 4;

/// The uses that can share one multiplication by the factor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Group {
    /// The terms of the sum that ends at this instruction.
    Sum(Inst),
    /// The products with this value, in this region.
    Product(Value, Region),
    /// The sums or differences, in this region, of a product and its own other operand. It has the product's place among
    /// the operands of a difference.
    WithOperand(Option<usize>, Region),
}

/// Where a value enters a sum.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub(super) parent: Inst,
    pub(super) index: usize,
    /// The last instruction of the sum.
    pub(super) root: Inst,
    /// Whether it is taken away.
    pub(super) is_negative: bool,
}

/// One use of a product by the factor.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) product: Inst,
    /// The product's other operand.
    pub(super) unscaled: Value,
    pub(super) user: Inst,
    /// Where the product, or else its user, enters a sum.
    pub(super) term: Option<Term>,
    /// Its group if no other member is in that sum.
    fallback: Option<Group>,
}

pub(super) struct Plan {
    pub(super) factor: Value,
    pub(super) products: Vec<Inst>,
    /// The members of each are in program order.
    pub(super) groups: Vec<(Group, SmallVec<[Member; 4]>)>,
}

/// The plans that save instructions. No two touch the same one.
///
/// `candidates` has the factors that the last round left something to do for, and gets those for the next. `None` stands for all.
pub(super) fn find(module: &mut Module, candidates: &mut Option<FxHashSet<Value>>) -> Vec<Plan> {
    let (mut survey, mut plans) = (module.take_scratch::<ExpressionGraph>(), Vec::new());
    survey.reserve(module);
    for function in module.iter_functions().filter(|&function| is_optimizable(module, function)) {
        survey.region(module, module[function].body());
    }
    survey.find_terms(module);
    let (last, next) = (candidates.take(), candidates.insert(FxHashSet::default()));
    for index in 0..survey.factors.len() {
        let factor = survey.factors[index];
        if last.as_ref().is_none_or(|last| last.contains(&factor))
            && survey.has_shared_group(module, factor)
            && let Some(plan) = survey.plan(module, factor)
        {
            survey.claim(module, &plan);
            plans.push(plan);
        }
    }
    // A plan changes only what it has claimed, and the sums that end there.
    let is_near_plan = |&&inst: &&Inst| {
        let mut users = survey.users.get(module.result(inst));
        survey.is_claimed[inst]
            || users.any(|user| survey.is_claimed[user] || survey.is_claimed[survey.end_of_sum(user)])
    };
    if !plans.is_empty() {
        next.extend(survey.code.iter().filter(is_near_plan).flat_map(|&inst| module.iter_operands(inst)));
    }
    module.keep_scratch(survey);
    plans
}

#[derive(Default)]
struct ExpressionGraph {
    /// The instructions that may be regrouped, in program order.
    code: Vec<Inst>,
    /// For each of those, what it does, its index in `code`, and the innermost loop around it.
    about: SideTable<Inst, Option<(Operation, u32, Option<Inst>)>>,
    /// The uses of their results.
    users: MultiMap<Value, Inst>,
    /// For a result with one use, where it enters a sum in its own region.
    terms: SideTable<Inst, Option<Term>>,
    /// The values that several products have as an operand, and those products.
    factors: Vec<Value>,
    products: MultiMap<Value, Inst>,
    is_claimed: SideTable<Inst, bool>,
    last_factor_in_sum: SideTable<Inst, Option<Value>>,
    /// Whether a value is the result of an instruction in `code`.
    is_result: SideTable<Value, bool>,
    loops: SideTable<Region, Option<Inst>>,
}

tepui_ir::reusable!(ExpressionGraph {
    code,
    about,
    users,
    terms,
    factors,
    products,
    is_claimed,
    last_factor_in_sum,
    is_result,
    loops
});

impl ExpressionGraph {
    fn reserve(&mut self, module: &Module) {
        self.about.reserve(module.inst_count());
        self.terms.reserve(module.inst_count());
        self.is_result.reserve(module.value_count());
        self.users.reserve(module.value_count());
        self.products.reserve(module.value_count());
    }

    fn region(&mut self, module: &Module, body: Region) {
        let mut walk = module.walk_region(body);
        while let Some(view) = walk.next_view(module) {
            let inst = view.inst;
            for operand in view.iter_operands() {
                if self.is_result[operand] {
                    self.users.push(operand, inst);
                }
            }
            if view.op().is_construct() {
                let innermost =
                    if *view.op() == Op::Loop { Some(inst) } else { self.loops[module.parent(inst)] };
                module.regions(inst).iter().for_each(|&region| self.loops[region] = innermost);
            }
            let Some(operation) = Operation::of(module, view) else { continue };
            self.about[inst] = Some((operation, self.code.len() as u32, self.loops[view.parent()]));
            self.code.push(inst);
            self.is_result[view.result()] = true;
            let operands = [view.operand(0), view.operand(1)];
            if operation == Operation::Multiply && operands[0] != operands[1] {
                for factor in operands {
                    if self.products.only(factor).is_some() {
                        self.factors.push(factor);
                    }
                    self.products.push(factor, inst);
                }
            }
        }
    }

    fn operation(&self, inst: Inst) -> Option<Operation> {
        self.about[inst].map(|about| about.0)
    }

    /// Goes backward, so that the place of a partial sum is known before those of its terms.
    fn find_terms(&mut self, module: &Module) {
        for &inst in self.code.iter().rev() {
            let view = module.view(inst);
            let result = view.result();
            let Some(parent) = self.users.only(result) else { continue };
            let Some(operation @ (Operation::Add | Operation::Subtract)) = self.operation(parent) else {
                continue;
            };
            let user = module.view(parent);
            if user.parent() == view.parent() {
                let (index, above) = (usize::from(user.operand(1) == result), self.terms[parent]);
                let is_negative = (operation == Operation::Subtract && index == 1)
                    != above.is_some_and(|it| it.is_negative);
                self.terms[inst] =
                    Some(Term { parent, index, root: above.map_or(parent, |it| it.root), is_negative });
            }
        }
    }

    /// The uses of a product. `None` if one of them cannot do without it.
    fn members(&self, module: &Module, factor: Value, product: Inst) -> Option<SmallVec<[Member; 4]>> {
        let (result, unscaled) = (module.result(product), other_operand(module, product, factor));
        let innermost_loop = self.about[product].filter(|_| !self.is_claimed[product])?.2;
        // The product of such a product would be two members at once.
        let is_scaled = |value| {
            module.producer(value).is_some_and(|inst| {
                self.operation(inst) == Some(Operation::Multiply)
                    && module.iter_operands(inst).any(|it| it == factor)
            })
        };
        let member = |(count, user): (usize, Inst)| {
            // Work must not move into a loop.
            let (operation, ..) = self.about[user].filter(|about| about.2 == innermost_loop)?;
            let (other, region) = (other_operand(module, user, result), module.parent(user));
            let (term, fallback) = match operation {
                Operation::Multiply if other == factor || is_scaled(other) => return None,
                Operation::Multiply => (self.terms[user], Some(Group::Product(other, region))),
                _ if other == unscaled => {
                    let place = usize::from(module.operand(user, 1) == result);
                    (
                        None,
                        Some(Group::WithOperand((operation == Operation::Subtract).then_some(place), region)),
                    )
                }
                _ => (Some(self.terms[product]?), None),
            };
            let is_free = !self.is_claimed[user] && !self.is_claimed[self.end_of_sum(user)];
            (is_free && count < MOST_USES).then_some(Member { product, unscaled, user, term, fallback })
        };
        self.users.get(result).enumerate().map(member).collect::<Option<_>>().filter(|_| !is_scaled(unscaled))
    }

    /// A quick test that most factors fail, such as the lanes of a vector that a matrix multiplies: whether any product is
    /// more than a term that is alone in its sum.
    fn has_shared_group(&mut self, module: &Module, factor: Value) -> bool {
        self.products.get(factor).any(|product| match self.terms[product] {
            Some(term) => {
                self.last_factor_in_sum[term.root].replace(factor) == Some(factor)
                    || module.operand(term.parent, 1 - term.index) == other_operand(module, product, factor)
            }
            None => self.users.get(module.result(product)).all(|user| self.about[user].is_some()),
        })
    }

    fn plan(&self, module: &Module, factor: Value) -> Option<Plan> {
        let products = self.products.get(factor).filter_map(|product| self.members(module, factor, product));
        let mut products: Vec<_> = products.filter(|members| !members.is_empty()).collect();
        for _ in 0..MOST_PRUNINGS {
            if products.len() < 2 {
                return None;
            }
            let (mut terms, mut sizes) =
                (FxHashMap::<Inst, u32>::default(), FxHashMap::<Group, u32>::default());
            products
                .iter()
                .flatten()
                .filter_map(|it| it.term)
                .for_each(|it| *terms.entry(it.root).or_default() += 1);
            let group_of = |member: &Member| {
                member.term.filter(|it| terms[&it.root] > 1).map(|it| Group::Sum(it.root)).or(member.fallback)
            };
            products.iter().flatten().filter_map(group_of).for_each(|it| *sizes.entry(it).or_default() += 1);
            let count = products.len();
            products.retain(|members| members.iter().all(|it| group_of(it).is_some_and(|it| sizes[&it] > 1)));
            if products.len() == count {
                return (sizes.len() < count).then(|| self.sorted(factor, &products, group_of))?;
            }
        }
        None
    }

    /// Gathers the members by group.
    fn sorted(
        &self,
        factor: Value,
        products: &[SmallVec<[Member; 4]>],
        group_of: impl Fn(&Member) -> Option<Group>,
    ) -> Option<Plan> {
        let mut members: Vec<(Group, Member)> =
            products.iter().flatten().map(|it| Some((group_of(it)?, *it))).collect::<Option<_>>()?;
        members.sort_by_key(|&(group, member)| {
            let place =
                member.term.filter(|_| matches!(group, Group::Sum(_))).map_or(member.user, |it| it.parent);
            self.about[place].map(|about| about.1)
        });
        let (mut groups, mut indices) = (Vec::<(Group, SmallVec<_>)>::new(), FxHashMap::default());
        for (group, member) in members {
            let index = *indices.entry(group).or_insert_with(|| {
                groups.push((group, SmallVec::new()));
                groups.len() - 1
            });
            groups[index].1.push(member);
        }
        Some(Plan { factor, products: products.iter().map(|members| members[0].product).collect(), groups })
    }

    /// Keeps later plans away from what this one changes or reads.
    fn claim(&mut self, module: &Module, plan: &Plan) {
        for member in plan.groups.iter().flat_map(|group| &group.1) {
            let changed = [member.product, member.user, self.end_of_sum(member.user)];
            // The plan gives these new uses, which a later one would not know of.
            let read = changed[..2].iter().flat_map(|&inst| module.iter_operands(inst));
            let read = read.filter_map(|operand| module.producer(operand));
            read.chain(changed).for_each(|inst| self.is_claimed[inst] = true);
        }
    }

    /// The last instruction of the sum that a result enters, or else the instruction itself.
    fn end_of_sum(&self, inst: Inst) -> Inst {
        self.terms[inst].map_or(inst, |term| term.root)
    }
}

#[inline]
fn other_operand(module: &Module, inst: Inst, operand: Value) -> Value {
    let view = module.view(inst);
    if view.operand(0) == operand { view.operand(1) } else { view.operand(0) }
}
