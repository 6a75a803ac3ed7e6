//! Scalarizes phis: splits the vector results and parameters of constructs into their lanes.
//!
//! ```text
//! %v: vec2<f32> = if %c {  =>  %x: f32, %y: f32 = if %c {
//!   yield %a                     yield (extract %a, 0), (extract %a, 1)
//! } else {                     } else {
//!   yield %b                     yield (extract %b, 0), (extract %b, 1)
//! }                            }
//!                              %v: vec2<f32> = construct %x, %y
//! ```
//!
//! Every edge of a construct carries values of the types that receive them. So it is enough to replace each vector by
//! its lanes in every list: results, parameters, arguments and the operands of exits.

use tepui_ir::{Cursor, Inst, Module, Type, Value, Values};

use super::Features;
use super::rewrite::Rewriter;

impl Rewriter<'_> {
    /// Spreads out the vectors of a construct or of one of its exits. Returns whether there were any.
    pub(super) fn scalarize_phis(&mut self, inst: Inst) -> bool {
        let is_vector = |&value: &Value| self.types().is_vector(self.type_of(value));
        if let Some(construct) = self.exit_target(inst) {
            return self.state.scalarized[construct] && self.spread_operands(inst);
        }
        let parameters = self.regions(inst).iter().flat_map(|&region| self.parameters(region));
        let is_wanted = self.wants(Features::SCALARIZE_PHIS)
            && self.results(inst).iter().chain(parameters).any(is_vector);
        self.state.scalarized[inst] = is_wanted;
        if !is_wanted {
            return false;
        }
        self.spread_operands(inst);
        let results = Values::from(self.results(inst));
        self.receive_lanes(&results, self.after(inst), |module, ty| module.add_result(inst, ty));
        self.retain_results(inst, |index| index >= results.len());
        for region in self.regions(inst).to_vec() {
            let parameters = Values::from(self.parameters(region));
            self.receive_lanes(&parameters, self.start_of(region), |module, ty| {
                module.add_parameter(region, ty)
            });
            self.retain_parameters(region, |index| index >= parameters.len());
        }
        self.set_cursor(Cursor::Before(inst));
        true
    }

    fn spread_operands(&mut self, inst: Inst) -> bool {
        let operands = self.operands(inst);
        let spread: Values = operands.iter().flat_map(|&operand| self.lanes_of(operand)).collect();
        self.set_operands(inst, &spread);
        *spread != *operands
    }

    /// Replaces each value by new ones that `add` declares, one for each lane.
    fn receive_lanes(
        &mut self,
        values: &[Value],
        at: Cursor,
        mut add: impl FnMut(&mut Module, Type) -> Value,
    ) {
        self.set_cursor(at);
        for &old in values {
            let ty = self.type_of(old);
            let scalar = self.types().scalar(ty);
            let lanes: Values = (0..self.types().lanes(ty)).map(|_| add(self, scalar)).collect();
            let mut new = lanes[0];
            if scalar != ty {
                new = self.construct(ty, &lanes);
                if let Some(inst) = self.producer(new) {
                    self.state.created[inst] = true;
                }
            }
            let flags = self.value_flags(old);
            lanes.iter().for_each(|&lane| self.set_value_flags(lane, flags));
            for decoration in self.decorations(old).to_vec() {
                lanes.iter().for_each(|&lane| self.decorate(lane, decoration.clone()));
            }
            self.replace_value(old, new);
        }
    }
}
