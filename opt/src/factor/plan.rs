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

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tepui_ir::{Region, SideTable, Value};

use super::Operation;
use super::graph::{ExpressionGraph, Node, NodeId, Term};

/// A product with more uses than this stays.
const MOST_USES: usize = 8;

/// How often products are left out before a factor is given up.
const MOST_PRUNINGS: usize = 4;

/// The uses that can share one multiplication by the factor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Group {
    /// The terms of the sum that ends at this node.
    Sum(NodeId),
    /// The products with this value, in this region.
    Product(Value, Region),
    /// The sums or differences, in this region, of a product and its own other operand. For differences, it says
    /// whether the product is what is taken away.
    WithOperand(Option<bool>, Region),
}

/// One use of a product by the factor.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) product: NodeId,
    /// The product's other operand.
    pub(super) unscaled: Value,
    pub(super) user: NodeId,
    /// Where the product, or else its user, enters a sum.
    pub(super) term: Option<Term>,
    /// Its group if no other member is in that sum.
    fallback: Option<Group>,
}

pub(super) struct Plan {
    pub(super) factor: Value,
    pub(super) products: Vec<NodeId>,
    /// The members of each are in program order.
    pub(super) groups: Vec<(Group, SmallVec<[Member; 4]>)>,
}

/// The plans that save instructions, for those factors that `is_candidate` accepts. No two touch the same instruction.
pub(super) fn find(graph: &mut ExpressionGraph, is_candidate: impl Fn(Value) -> bool) -> Vec<Plan> {
    let (mut plans, mut last_factors) = (Vec::new(), vec![None; graph.nodes.len()]);
    for index in 0..graph.factors.len() {
        let factor = graph.factors[index];
        if is_candidate(factor)
            && has_shared_group(graph, factor, &mut last_factors)
            && let Some(plan) = plan(graph, factor)
        {
            claim(graph, &plan);
            plans.push(plan);
        }
    }
    plans
}

/// The factors that the plans may leave something to do for. A plan changes only what it has claimed, and the sums that end
/// there.
pub(super) fn next_candidates(graph: &ExpressionGraph) -> SideTable<Value, bool> {
    let mut candidates = SideTable::new();
    let mut add = |node: &Node| node.operands.into_iter().for_each(|operand| candidates[operand] = true);
    for (node, id) in graph.nodes.iter().zip(0..) {
        if node.is_claimed {
            add(node);
        }
        if node.is_claimed || graph[graph.end_of_sum(id)].is_claimed {
            node.operands.into_iter().filter_map(|it| graph.node_of(it)).for_each(|it| add(&graph[it]));
        }
    }
    candidates
}

/// A quick test that most factors fail, such as the lanes of a vector that a matrix multiplies: whether any product is
/// more than a term that is alone in its sum. `last_factors` has the last factor that was seen in each sum.
fn has_shared_group(graph: &ExpressionGraph, factor: Value, last_factors: &mut [Option<Value>]) -> bool {
    graph.products(factor).map(|id| &graph[id]).any(|product| match product.term {
        Some(term) => {
            last_factors[term.root as usize].replace(factor) == Some(factor)
                || graph[term.parent].operands[usize::from(1 - term.index)] == product.other_operand(factor)
        }
        None => !product.escapes,
    })
}

/// Appends the uses of a product. `None` if one of them cannot do without it.
fn add_members(graph: &ExpressionGraph, factor: Value, id: NodeId, members: &mut Vec<Member>) -> Option<()> {
    let (product, unscaled) = (&graph[id], graph[id].other_operand(factor));
    // The product of such a product would be two members at once.
    let is_scaled = |value| {
        let node = graph.node_of(value).map(|it| &graph[it]);
        node.is_some_and(|it| it.operation == Operation::Multiply && it.operands.contains(&factor))
    };
    if product.is_claimed || product.escapes || is_scaled(unscaled) {
        return None;
    }
    for (count, user_id) in graph.users(product.result).enumerate() {
        let user = &graph[user_id];
        let is_free = !user.is_claimed && !graph[graph.end_of_sum(user_id)].is_claimed;
        // Work must not move into a loop.
        if !is_free || count >= MOST_USES || user.innermost_loop != product.innermost_loop {
            return None;
        }
        let other = user.other_operand(product.result);
        let (term, fallback) = match user.operation {
            Operation::Multiply if other == factor || is_scaled(other) => return None,
            Operation::Multiply => (user.term, Some(Group::Product(other, user.region))),
            operation if other == unscaled => {
                let is_subtracted =
                    (operation == Operation::Subtract).then(|| user.operands[1] == product.result);
                (None, Some(Group::WithOperand(is_subtracted, user.region)))
            }
            _ => (Some(product.term?), None),
        };
        members.push(Member { product: id, unscaled, user: user_id, term, fallback });
    }
    Some(())
}

/// The members of each product, which are next to one another.
fn by_product(members: &[Member]) -> impl Iterator<Item = &[Member]> {
    members.chunk_by(|a, b| a.product == b.product)
}

fn plan(graph: &ExpressionGraph, factor: Value) -> Option<Plan> {
    let mut members = Vec::new();
    for product in graph.products(factor) {
        let before = members.len();
        if add_members(graph, factor, product, &mut members).is_none() {
            members.truncate(before);
        }
    }
    let (mut terms, mut sizes) = (FxHashMap::<NodeId, u32>::default(), FxHashMap::<Group, u32>::default());
    for _ in 0..MOST_PRUNINGS {
        let count = Some(by_product(&members).count()).filter(|&count| count >= 2)?;
        terms.clear();
        sizes.clear();
        members.iter().filter_map(|it| it.term).for_each(|it| *terms.entry(it.root).or_default() += 1);
        let group_of = |member: &Member| {
            member.term.filter(|it| terms[&it.root] > 1).map(|it| Group::Sum(it.root)).or(member.fallback)
        };
        members.iter().filter_map(group_of).for_each(|it| *sizes.entry(it).or_default() += 1);
        let all_share =
            |uses: &&[Member]| uses.iter().all(|it| group_of(it).is_some_and(|it| sizes[&it] > 1));
        let kept: Vec<Member> = by_product(&members).filter(all_share).flatten().copied().collect();
        if kept.len() == members.len() {
            return (sizes.len() < count).then(|| sorted(factor, &members, group_of))?;
        }
        members = kept;
    }
    None
}

/// Gathers the members by group.
fn sorted(factor: Value, members: &[Member], group_of: impl Fn(&Member) -> Option<Group>) -> Option<Plan> {
    let mut grouped: Vec<(Group, Member)> =
        members.iter().map(|it| Some((group_of(it)?, *it))).collect::<Option<_>>()?;
    grouped.sort_by_key(|&(group, member)| {
        member.term.filter(|_| matches!(group, Group::Sum(_))).map_or(member.user, |it| it.parent)
    });
    let (mut groups, mut indices) = (Vec::<(Group, SmallVec<_>)>::new(), FxHashMap::default());
    for (group, member) in grouped {
        let index = *indices.entry(group).or_insert_with(|| {
            groups.push((group, SmallVec::new()));
            groups.len() - 1
        });
        groups[index].1.push(member);
    }
    Some(Plan { factor, products: by_product(members).map(|uses| uses[0].product).collect(), groups })
}

/// Keeps later plans away from what this one changes or reads.
fn claim(graph: &mut ExpressionGraph, plan: &Plan) {
    for member in plan.groups.iter().flat_map(|group| &group.1) {
        let changed = [member.product, member.user, graph.end_of_sum(member.user)];
        // The plan gives these new uses, which a later one would not know of.
        let read = [member.product, member.user].map(|id| graph[id].operands.map(|it| graph.node_of(it)));
        for id in read.into_iter().flatten().flatten().chain(changed) {
            graph.nodes[id as usize].is_claimed = true;
        }
    }
}
