//! The formulas by which some built-ins follow from others.

use tepui_ir::{Builder, BuiltIn, Error, Module, Op, Type, Value};

const MASKS: std::ops::RangeInclusive<BuiltIn> = BuiltIn::SubgroupEqMask..=BuiltIn::SubgroupLtMask;

pub(super) struct Deriver<'a> {
    derived: &'a [BuiltIn],
    /// The size of every entry point's workgroup, if they agree.
    size: Option<[Value; 3]>,
}

impl<'a> Deriver<'a> {
    pub(super) fn new(module: &Module, derived: &'a [BuiltIn]) -> Result<Self, Error> {
        use BuiltIn as B;
        let local = [B::LocalInvocationId, B::LocalInvocationIndex];
        let subgroup = [B::SubgroupId, B::SubgroupLocalInvocationId];
        let others = [B::GlobalInvocationId, B::NumSubgroups];
        let has_formula =
            |one: &B| MASKS.contains(one) || [local, subgroup, others].as_flattened().contains(one);
        if let Some(other) = derived.iter().find(|one| !has_formula(one)) {
            return Err(Error::unsupported(format!("deriving {other} from other built-ins")));
        }
        if local.iter().all(|one| derived.contains(one))
            && let Some(source) = subgroup.iter().find(|one| derived.contains(one))
        {
            return Err(Error::invalid(format!(
                "LocalInvocationId, LocalInvocationIndex and {source} cannot all be derived from one another"
            )));
        }
        let mut sizes = module.entry_points().iter().filter_map(|entry| entry.workgroup_size);
        // A kernel that requires no size can be launched with any.
        let is_open =
            module.is_kernel() && module.entry_points().iter().any(|it| it.workgroup_size.is_none());
        let size = sizes.next().filter(|&first| !is_open && sizes.all(|other| other == first));
        Ok(Self { derived, size })
    }

    /// The built-in, as a value of the type that the shader declares it with.
    pub(super) fn value(&self, b: &mut Builder<'_>, built_in: BuiltIn, ty: Type) -> Result<Value, Error> {
        let ty = b.types().bare(ty);
        if built_in == BuiltIn::HelperInvocation && ty == Type::BOOL {
            return Ok(b.value(Op::IsHelper, &[]));
        }
        if !self.derived.contains(&built_in) {
            return Ok(b.typed(Op::SystemValue(built_in), &[], ty));
        }
        let mut value = self.formula(b, built_in);
        if MASKS.contains(&built_in) && b.types().logical_bits(ty) == Some(64) {
            value = b.shuffle(value, value, &[0, 1]);
        }
        if !b.types().is_int(ty) || b.types().logical_bits(ty) != b.types().logical_bits(b.type_of(value)) {
            return Err(Error::unsupported(format!("deriving {built_in} as {}", b.types().display(ty))));
        }
        Ok(b.reinterpret(value, ty))
    }

    fn get(&self, b: &mut Builder<'_>, built_in: BuiltIn, lanes: u32) -> Value {
        if self.derived.contains(&built_in) {
            return self.formula(b, built_in);
        }
        let ty = b.types_mut().scalar_or_vector(Type::U32, lanes);
        b.typed(Op::SystemValue(built_in), &[], ty)
    }

    fn axes(&self, b: &mut Builder<'_>, built_in: BuiltIn) -> [Value; 3] {
        match self.size.filter(|_| built_in == BuiltIn::WorkgroupSize) {
            Some(size) => size.map(|count| b.zero_extend(count, Type::U32)),
            None => {
                let vector = self.get(b, built_in, 3);
                [0, 1, 2].map(|axis| b.part(vector, axis))
            }
        }
    }

    fn formula(&self, b: &mut Builder<'_>, built_in: BuiltIn) -> Value {
        use BuiltIn as B;
        match built_in {
            B::GlobalInvocationId => {
                let [group, size, local] =
                    [B::WorkgroupId, B::WorkgroupSize, B::LocalInvocationId].map(|one| self.axes(b, one));
                let axes = [0, 1, 2].map(|axis| multiply_add(b, group[axis], size[axis], local[axis]));
                b.vector(&axes)
            }
            B::LocalInvocationIndex if self.derived.contains(&B::LocalInvocationId) => {
                let [id, size, lane] = [B::SubgroupId, B::SubgroupSize, B::SubgroupLocalInvocationId]
                    .map(|one| self.get(b, one, 1));
                multiply_add(b, id, size, lane)
            }
            B::LocalInvocationIndex => {
                let [[x, y, z], [width, height, _]] =
                    [B::LocalInvocationId, B::WorkgroupSize].map(|one| self.axes(b, one));
                let row = multiply_add(b, z, height, y);
                multiply_add(b, row, width, x)
            }
            B::LocalInvocationId => {
                let (index, [width, height, depth]) =
                    (self.get(b, B::LocalInvocationIndex, 1), self.axes(b, B::WorkgroupSize));
                let zero = b.const_u32(0);
                // The optimizer does not know the index's range, so it could not drop these divisions itself.
                let divide = |b: &mut Builder<'_>, number, divisor, higher: &[Value]| {
                    let is_last_axis = higher.iter().all(|&count| b.as_bits(count) == Some(1));
                    if is_last_axis {
                        (zero, number)
                    } else {
                        (b.udiv(number, divisor), b.umod(number, divisor))
                    }
                };
                let (row, x) = divide(b, index, width, &[height, depth]);
                let (z, y) = divide(b, row, height, &[depth]);
                b.vector(&[x, y, z])
            }
            B::SubgroupId | B::SubgroupLocalInvocationId => {
                let [index, size] = [B::LocalInvocationIndex, B::SubgroupSize].map(|one| self.get(b, one, 1));
                if built_in == B::SubgroupId { b.udiv(index, size) } else { b.umod(index, size) }
            }
            B::NumSubgroups => {
                let ([width, height, depth], size) =
                    (self.axes(b, B::WorkgroupSize), self.get(b, B::SubgroupSize, 1));
                let (layer, spare) = (b.imul(width, height), b.isub(size, 1));
                let rounded = multiply_add(b, layer, depth, spare);
                b.udiv(rounded, size)
            }
            _ => self.mask(b, built_in),
        }
    }

    /// Each mask is the invocations from one index up to another.
    fn mask(&self, b: &mut Builder<'_>, built_in: BuiltIn) -> Value {
        let own = self.get(b, BuiltIn::SubgroupLocalInvocationId, 1);
        let (start, end) = match built_in {
            BuiltIn::SubgroupEqMask => (Some(own), b.iadd(own, 1)),
            BuiltIn::SubgroupLtMask => (None, own),
            BuiltIn::SubgroupLeMask => (None, b.iadd(own, 1)),
            BuiltIn::SubgroupGeMask => (Some(own), self.get(b, BuiltIn::SubgroupSize, 1)),
            _ => (Some(b.iadd(own, 1)), self.get(b, BuiltIn::SubgroupSize, 1)),
        };
        let words = [0, 32, 64, 96].map(|first| {
            let (below_start, below_end) =
                (start.map(|start| bits_below(b, start, first)), bits_below(b, end, first));
            below_start.map_or(below_end, |below_start| b.ixor(below_end, below_start))
        });
        b.vector(&words)
    }
}

fn multiply_add(b: &mut Builder<'_>, x: Value, y: Value, addend: Value) -> Value {
    let product = b.imul(x, y);
    b.iadd(product, addend)
}

/// The 32 bits from `first` on of a mask whose bits below `end` are set.
fn bits_below(b: &mut Builder<'_>, end: Value, first: u32) -> Value {
    let end = b.umax(end, first);
    let count = b.isub(end, first);
    let (is_full, shift) = (b.uge(count, 32), b.iand(count, 31));
    let above = b.shl(u32::MAX, shift);
    let some = b.inot(above);
    b.select(is_full, u32::MAX, some)
}
