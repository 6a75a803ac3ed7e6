//! Locals that are only partly written, or never read.

use tepui_ir::{Builder, Type};

use super::Generator;

impl Generator {
    /// Writes some lanes of a new vector in the ways that front ends do, and most often reads those back.
    pub(super) fn partial_local(&mut self, b: &mut Builder<'_>) {
        let (model, count) = (self.primitive_type(b), self.rng.u32(2..=4));
        let scalar = if self.one_in(8) { Type::BOOL } else { b.types().scalar(model) };
        let ty = b.types_mut().vector(scalar, count);
        let local = b.local("partial", ty);
        let mut lanes = Vec::from_iter(0..count);
        self.rng.shuffle(&mut lanes);
        lanes.truncate(self.rng.usize(1..=lanes.len()));
        for &lane in &lanes {
            let value = self.value(b, scalar);
            match self.rng.u8(..3) {
                0 => {
                    let place = b.deref_array(local, lane);
                    b.store(place, value);
                }
                1 => {
                    let old = b.load(local);
                    let new = b.with_part(old, lane, value);
                    b.store(local, new);
                }
                _ => {
                    let (old, source) = (b.load(local), b.splat(value, 2));
                    let picks = (0..count).map(|at| if at == lane { count } else { at } as u8);
                    let new = b.shuffle(old, source, &picks.collect::<Vec<_>>());
                    b.store(local, new);
                }
            }
        }
        if self.one_in(2) {
            let (condition, value) = (self.condition(b), self.value(b, scalar));
            let index = self.below(b, count);
            b.if_(condition, |b| {
                let place = b.deref_array(local, index);
                b.store(place, value);
            });
        }
        if !self.one_in(4) {
            let whole = b.load(local);
            for lane in lanes {
                let value = b.extract(whole, lane);
                self.keep(b, value);
            }
        }
    }
}
