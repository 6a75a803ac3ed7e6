//! Every operation on values, at types drawn at random from all that the validator lets it have.

use std::sync::LazyLock;

use fastrand::Rng;
use tepui_ir::{AluOp, Builder, Derivative, EntryPoint, FloatFormat, Module, Op, Scan, Stage, Subgroup};
use tepui_ir::{SubgroupOp, Type, TypeKind, Types};
use tepui_testing::{LayoutRules, seeds_or, tools, validate};

/// Each op, with how many operands and results it has.
fn operations() -> Vec<(Op, usize, usize)> {
    let mut list: Vec<_> = AluOp::ALL.iter().map(|&op| (op.into(), op.arity(), op.result_count())).collect();
    let mut subgroups: Vec<_> = SubgroupOp::ALL.iter().map(|&op| Subgroup::Basic(op)).collect();
    subgroups.push(Subgroup::BallotCount(Scan::Inclusive));
    subgroups.extend(Subgroup::COMBINERS.iter().map(|&op| Subgroup::Combine(op, Scan::Exclusive)));
    list.extend(subgroups.into_iter().flat_map(|op| [1, 2].map(|count| (Op::Subgroup(op), count, 1))));
    list.extend([(Op::Derivative(Derivative::FineX), 1, 1), (Op::Extract(0), 1, 1), (Op::Insert(0), 2, 1)]);
    list.extend((1..=3).map(|count| (Op::Construct, count, 1)));
    list
}

static FORMATS: LazyLock<&[FloatFormat]> = LazyLock::new(|| {
    // spirv-val does not know the microscaling formats, which come after these.
    &FloatFormat::ALL[..if tools::are_recent("bfloat16 and 8-bit floats") { 6 } else { 3 }]
});

fn any_scalar(rng: &mut Rng, types: &mut Types) -> Type {
    match rng.u8(..8) {
        0 => Type::BOOL,
        1 => Type::F32,
        2 | 3 => types.intern(TypeKind::Float(*rng.choice(*FORMATS).unwrap())),
        _ => types.int(rng.choice([1, 8, 16, 24, 32, 32, 32, 64, 65]).unwrap(), rng.bool()),
    }
}

fn any_shape(rng: &mut Rng, types: &mut Types, scalar: Type) -> Type {
    let vector = types.vector(scalar, rng.choice([1, 2, 3, 4, 4, 6]).unwrap());
    match rng.u8(..6) {
        0 | 1 => scalar,
        2 if types.is_float(scalar) && (2..=4).contains(&types.lanes(vector)) => {
            types.matrix(vector, rng.u32(2..=3))
        }
        _ => vector,
    }
}

/// A type that has a fair chance to fit beside `first`.
fn relative(rng: &mut Rng, types: &mut Types, first: Type) -> Type {
    let (own, other) = (types.scalar(types.element(first).unwrap_or(first)), any_scalar(rng, types));
    match rng.u8(..8) {
        0 => own,
        1 => other,
        2 => any_shape(rng, types, own),
        3 | 4 if !types.is_matrix(first) => types.with_scalar(first, other),
        _ => first,
    }
}

/// Adds a function that does the op on its parameters and keeps the results, if the types fit it.
fn add_function(module: &mut Module, op: Op, operands: &[Type], results: &[Type]) -> bool {
    let function = module.add_function("", operands, Type::VOID);
    let mut b = Builder::in_function(module, function);
    let operands: Vec<_> = (0..operands.len()).map(|index| b.parameter(index)).collect();
    let inst = b.inst(op, &operands, results);
    if b.validate_inst(inst).is_err() {
        return false;
    }
    for (index, &ty) in results.iter().enumerate() {
        let (local, result) = (b.local("", ty), b.results(inst)[index]);
        b.store(local, result);
    }
    b.return_(());
    true
}

fn empty_shader() -> Module {
    let mut module = Module::new();
    let main = module.add_function("main", &[], Type::VOID);
    Builder::in_function(&mut module, main).return_(());
    module.entry_points_mut().push(EntryPoint::new("main", Stage::Fragment, main));
    module
}

/// The refusals that docs/legalizer.md lists.
fn is_listed(error: &str) -> bool {
    ["this operation on", "integers that are split"].iter().any(|reason| error.contains(reason))
}

#[test]
fn every_operation_is_valid_spirv_or_refused_by_name() {
    for seed in seeds_or(0..2) {
        let (mut rng, mut whole, mut written) = (Rng::with_seed(seed), empty_shader(), 0);
        let mut trials = whole.clone();
        for (op, operands, results) in operations() {
            // The modules share one table of types, so that a signature means the same in each.
            let fitting = (0..200).find_map(|_| {
                let scalar = any_scalar(&mut rng, whole.types_mut());
                let mut list = vec![any_shape(&mut rng, whole.types_mut(), scalar)];
                (1..operands + results)
                    .for_each(|_| list.push(relative(&mut rng, whole.types_mut(), list[0])));
                if trials.types().iter().len() != whole.types().iter().len() {
                    *trials.types_mut() = whole.types().clone();
                }
                add_function(&mut trials, op, &list[..operands], &list[operands..]).then_some(list)
            });
            let Some(list) = fitting else { continue };
            let mut alone = empty_shader();
            *alone.types_mut() = whole.types().clone();
            add_function(&mut alone, op, &list[..operands], &list[operands..]);
            match tepui_spirv_back::write(&alone) {
                Ok(_) => {
                    written += usize::from(add_function(&mut whole, op, &list[..operands], &list[operands..]))
                }
                Err(error) => assert!(is_listed(&error.to_string()), "seed {seed}: {error}\n{alone}"),
            }
        }
        assert!(written > 150, "seed {seed} wrote only {written} operations");
        let checked = validate(&tepui_spirv_back::write(&whole).unwrap(), LayoutRules::Base);
        checked.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}
