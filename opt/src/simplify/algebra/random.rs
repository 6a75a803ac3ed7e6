//! The numbers that rules are [checked](super::check) on: the same on every run, and rich in edge cases.

use tepui_ir::{FastMath, Module, Type, Value};

pub(super) struct Random {
    state: u64,
    /// The float permissions of the rule, which say what inputs it may be given.
    needs: FastMath,
}

impl Random {
    pub(super) fn new(needs: FastMath) -> Self {
        Self { state: 1, needs }
    }

    /// A number less than `end`, which is at most 2³².
    pub(super) fn below(&mut self, end: u64) -> u64 {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 32) % end
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// A scalar, a vector or a matrix.
    pub(super) fn constant(&mut self, module: &mut Module, ty: Type) -> Value {
        if let Some((count, part)) = module.types().part_count(ty).zip(module.types().element(ty)) {
            let mut parts: Vec<_> = (0..count).map(|_| self.constant(module, part)).collect();
            if self.pick(&[true, false]) {
                parts = vec![parts[0]; parts.len()];
            }
            return module.const_composite(ty, &parts);
        }
        let float = module.types().is_float(ty).then(|| self.float());
        float.and_then(|number| module.const_float(ty, number)).unwrap_or_else(|| {
            let bits = self.integer(module.types().bits(ty).min(64).into());
            module.const_bits(ty, bits)
        })
    }

    /// A constant from the widest range, whatever the rule's permissions.
    pub(super) fn any_constant(&mut self, module: &mut Module, ty: Type) -> Value {
        let mut unlimited = Self { needs: FastMath::empty(), ..*self };
        let constant = unlimited.constant(module, ty);
        self.state = unlimited.state;
        constant
    }

    fn integer(&mut self, width: u64) -> u64 {
        let (power, sign) = (1u64 << self.below(width), 1u64 << (width - 1));
        match self.below(8) {
            0 | 1 => self.pick(&[0, 1, 2, u64::MAX, sign, sign - 1]),
            2 | 3 => self.below(width + 2),
            4 => self.below(9).wrapping_neg(),
            5 => power,
            6 => self.pick(&[power - 1, power + 1, power.wrapping_neg()]),
            _ => self.below(1 << 32) << 32 | self.below(1 << 32),
        }
    }

    /// A rule that holds only for real numbers gets moderate ones, on which rounding makes little difference.
    fn float(&mut self) -> f64 {
        let magnitude = if self.needs.intersects(FastMath::ALGEBRAIC) {
            self.pick(&[0.3, 0.5, 1.0, 2.0, 7.5])
        } else {
            match self.below(6) {
                0 => self.below(1 << 20) as f64 / 99_991.0,
                1 => self.below(33) as f64 / 4.0,
                2 => (1u64 << self.below(33)) as f64 - self.pick(&[0.0, 1.0]),
                _ => self.pick(&[0.0, 0.0, 1.0, 1.0, 0.1, 3e38, 1e-40, f64::INFINITY, f64::NAN]),
            }
        };
        magnitude * self.pick(&[1.0, 1.0, -1.0])
    }
}
