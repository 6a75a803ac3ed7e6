//! The functions that cannot be written in `cat`, or that would be slow there.

use std::collections::BTreeMap;

use super::{Evaluated, Fault, Interpreter, Mode};
use crate::cat::model::ValueKind;
use crate::cat::orders::OpenOrder;
use crate::cat::syntax::{Binary, Position, Unary, set_of_tag};
use crate::cat::value::{Primitive, Scope, Value};
use crate::execution::Base;

pub(in crate::cat) const PRIMITIVES: [(&str, Primitive); 8] = [
    ("domain", Primitive::Domain),
    ("range", Primitive::Range),
    ("linearisations", Primitive::Linearisations),
    ("classes", Primitive::Classes),
    ("cross", Primitive::Cross),
    ("tag2events", Primitive::TagToEvents),
    ("fail", Primitive::Fail),
    ("order-covering", Primitive::OrderCovering),
];

impl Interpreter<'_, '_> {
    pub(super) fn primitive(
        &mut self,
        which: Primitive,
        argument: Value,
        at: Position,
        scope: Scope,
    ) -> Evaluated {
        match (which, argument, &self.mode) {
            (_, Value::Unknown, _) => Ok(Value::Unknown),
            (Primitive::Domain, ..) => self.unary(Unary::Domain, argument, at),
            (Primitive::Range, ..) => self.unary(Unary::Range, argument, at),
            (Primitive::TagToEvents, Value::Tag(tag), _) => {
                self.look_up(&set_of_tag(&self.heap.tags[tag]), at, scope)
            }
            (Primitive::TagToEvents, ..) => Err(self.mismatch("a tag", argument, at)),
            (Primitive::Fail, ..) if self.speculation.is_some() => Ok(Value::Unknown),
            (Primitive::Fail, ..) => Err(Fault::new(at, "the model calls `fail`")),
            (Primitive::Linearisations, ..) => self.linearisations(argument, at),
            (Primitive::Classes, ..) => self.classes(argument, at),
            (Primitive::Cross, ..) => self.cross(argument, at),
            (Primitive::OrderCovering, ..) => self.order_covering(argument, at),
        }
    }

    /// The pairs of a relation, or the events of a set as second parts, if they are known.
    fn pairs(
        &mut self,
        value: Value,
        kind: ValueKind,
        at: Position,
    ) -> Evaluated<Option<Vec<(usize, usize)>>> {
        let node = self.node(value, kind, at)?;
        let Mode::Run(run) = &self.mode else { return Ok(None) };
        let pairs: Vec<_> = run.matrix(node).pairs().collect();
        self.charge(pairs.len() / 16, at).map(|()| Some(pairs))
    }

    /// Every strict total order of a set that agrees with a relation.
    fn linearisations(&mut self, argument: Value, at: Position) -> Evaluated {
        let wrong_count = |_| Fault::new(at, "`linearisations` takes a set and a relation");
        let parts = self.parts(argument, 2).map_err(wrong_count)?;
        let set = self.pairs(parts[0], ValueKind::Set, at)?;
        let Some((set, relation)) = set.zip(self.pairs(parts[1], ValueKind::Relation, at)?) else {
            return Ok(self.unknown());
        };
        let events: Vec<_> = set.into_iter().map(|(_, event)| event).collect();
        let mut orders = Vec::new();
        // The start of an order, and the events that are left.
        let mut pending = vec![(Vec::new(), events)];
        while let Some((placed, left)) = pending.pop() {
            let size = placed.len() + left.len();
            self.charge(1 + size * size / 64, at)?;
            if let (true, Mode::Run(run)) = (left.is_empty(), &mut self.mode) {
                let pairs = (0..size).flat_map(|b| (0..b).map(move |a| (a, b)));
                orders.push(Value::Node(run.relation(pairs.map(|(a, b)| (placed[a], placed[b])))));
                self.steps += run.cost_of_a_matrix();
            }
            let can_be_next = |&&b: &&usize| left.iter().all(|&a| relation.binary_search(&(a, b)).is_err());
            for &next in left.iter().filter(can_be_next) {
                let rest = left.iter().copied().filter(|&other| other != next).collect();
                pending.push(([&placed[..], &[next]].concat(), rest));
            }
        }
        Ok(self.heap.set(orders))
    }

    /// The classes of an equivalence.
    fn classes(&mut self, equivalence: Value, at: Position) -> Evaluated {
        let Some(pairs) = self.pairs(equivalence, ValueKind::Relation, at)? else {
            return Ok(self.unknown());
        };
        let mut classes = BTreeMap::<_, Vec<_>>::new();
        pairs.into_iter().for_each(|(a, b)| classes.entry(a).or_default().push(Value::Event(b)));
        let classes = classes.into_values().map(|class| self.collect(class, at)).collect::<Evaluated<_>>()?;
        Ok(self.heap.set(classes))
    }

    /// Every union of one relation from each of some sets.
    fn cross(&mut self, sets: Value, at: Position) -> Evaluated {
        let Some(sets) = self.members(sets, at)? else { return Ok(Value::Unknown) };
        let mut unions = vec![self.base(Base::NoPairs, at)?];
        for set in sets {
            let relations = self.members(set, at)?.unwrap_or_default();
            let pairs = unions.iter().flat_map(|&a| relations.iter().map(move |&b| (a, b)));
            unions =
                pairs.map(|(a, b)| self.binary(Binary::Union, (a, at), (b, at))).collect::<Evaluated<_>>()?;
        }
        self.collect(unions, at)
    }

    fn order_covering(&mut self, pairs: Value, at: Position) -> Evaluated {
        let pairs = self.node(pairs, ValueKind::Relation, at)?;
        let index = match &mut self.mode {
            Mode::Compile(compiler) => compiler.model.open_order(OpenOrder::Covering(pairs)),
            Mode::Run(run) => {
                run.covering_order().ok_or_else(|| Fault::new(at, "this order is not chosen"))?
            }
        };
        self.base(Base::OpenOrder(index), at)
    }
}
