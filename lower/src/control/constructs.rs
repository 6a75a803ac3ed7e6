//! Leaves only `if`s whose exits are at their ends, and loops with nothing in their continuing regions.
//!
//! ```text
//! ^l: loop (%i = 0) {   =>  ^l: loop (%i = 0) {
//!   continue ^l, %i           %next = iadd %i, 1
//! } continuing (%j) {         continue ^l, %next
//!   %next = iadd %j, 1      } continuing (%j) {
//!   repeat %next              repeat %j
//! }                         }
//! ```
//!
//! The code of a continuing region moves to the end of the loop's body if that has the only `continue`. Otherwise it
//! moves to the start of the body, under a flag that is false in the first iteration. A `block` whose only exit is at
//! its end is replaced by its contents. Any other construct becomes a loop that runs once, so its exits stay as they
//! are: they now break from that loop. Its regions become a sequence of `if`s, each of which either breaks or falls
//! through to the next.

use tepui_ir::{Builder, Cursor, Error, Flags, Function, Inst, Mode, Module, Op, SideTable};
use tepui_ir::{Type, Value, Values};

use super::only_repeats;

/// Wraps a body that returns early in a block, which its returns then break from.
pub(super) fn return_once(module: &mut Module, function: Function) -> Result<(), Error> {
    let (body, ty) = (module[function].body(), module[function].return_type);
    let returns: Vec<Inst> =
        module.insts_within(body).filter(|&inst| module.op(inst) == Op::Return).collect();
    let Some(&early) = returns.iter().find(|&&exit| module.parent(exit) != body) else { return Ok(()) };
    if module.types().holds_handle(ty) || module.types().held_pointers(ty).has(Mode::Uniform) {
        return Err(
            module.error_at(early, Error::unsupported("returning a handle early; inline the function"))
        );
    }
    let block =
        module.insert(module.start_of(body), Op::Block, &[], (ty != Type::VOID).then_some(ty).as_slice());
    let inside = module.add_region(block);
    while let Some(inst) = module.next(block) {
        module.move_range(inst, inst, Cursor::End(inside));
    }
    returns.into_iter().for_each(|exit| module.set_op(exit, Op::Break(block)));
    let results = Values::from(module.results(block));
    Builder::in_function(module, function).return_(results);
    Ok(())
}

pub(super) fn keep_ifs_and_loops(module: &mut Module) {
    let mut constructs = Vec::new();
    let mut exits = SideTable::<Inst, Vec<Inst>>::new();
    for inst in module.all_insts() {
        match module.op(inst) {
            Op::Break(target) if module.op(target) != Op::Loop => exits[target].push(inst),
            Op::Continue(target) => exits[target].push(inst),
            op => constructs.extend(op.is_construct().then_some(inst)),
        }
    }
    // From the outside in, no instruction is moved twice.
    for construct in constructs {
        let exits = exits.take(construct);
        let are_at_ends =
            exits.iter().all(|&exit| module.construct_of(module.parent(exit)) == Some(construct));
        let lone_exit = exits.first().copied().filter(|_| are_at_ends && exits.len() == 1);
        match (module.op(construct), lone_exit) {
            (Op::If, _) if are_at_ends => {}
            (Op::Loop, _) if only_repeats(module, module.regions(construct)[1]) => {}
            (Op::Loop, Some(exit)) => continue_at_end(module, construct, exit),
            (Op::Loop, None) => continue_at_start(module, construct, &exits),
            (Op::Block, Some(exit)) => {
                move_contents(&mut Builder::before(module, construct), construct, 0, &[]);
                let results = module.operands(exit);
                module.remove(exit);
                module.replace(construct, &results);
            }
            _ => run_once(module, construct),
        }
    }
}

/// Moves the code of a construct's region to the cursor, with these for its parameters. Gives its exit.
pub(super) fn move_contents(b: &mut Builder<'_>, construct: Inst, index: usize, arguments: &[Value]) -> Inst {
    let (region, to) = (b.regions(construct)[index], b.cursor());
    for (index, &argument) in arguments.iter().enumerate() {
        let parameter = b.parameters(region)[index];
        b.replace_value(parameter, argument);
    }
    b.retain_parameters(region, |_| false);
    let exit = b.last(region).expect("a region ends in an exit");
    while let Some(first) = b.first(region) {
        b.move_range(first, first, to);
    }
    exit
}

/// Turns an `if`, a `switch` or a `block` into a loop that never repeats.
fn run_once(module: &mut Module, construct: Inst) {
    let (operands, flags) = (module.operands(construct), module.flags(construct));
    let is_switch = module.op(construct) == Op::Switch;
    let arguments: Vec<&[Value]> = match is_switch {
        true => module.cases(construct).map(|(_, range)| &operands[range]).collect(),
        false => vec![&[]; module.regions(construct).len()],
    };
    let order = if is_switch { order_of_cases(module, construct) } else { (0..arguments.len()).collect() };
    let mut b = Builder::before(module, construct);
    let [body, continuing] = [(); 2].map(|()| b.add_region(construct));
    b.within(continuing, |b| b.inst(Op::Repeat, &[], &[]));
    b.set_cursor(Cursor::End(body));

    let mut current = Values::from(arguments[order[0]]);
    let mut fallen_from = None;
    for next in 1..order.len() {
        let (index, direct) = (order[next - 1], arguments[order[next]]);
        // Each test stands just before its case, or they would all be live at once.
        let matches = if is_switch { picks(&mut b, construct, index, &order[next..]) } else { operands[0] };
        // An invocation that entered the previous case and did not break has fallen through to this one.
        let enters = fallen_from.map_or(matches, |entered| b.or(entered, matches));
        let types: Vec<Type> = direct.iter().map(|&value| b.type_of(value)).collect();
        let branch = b.inst(Op::If, &[enters], &types);
        b.set_flags(branch, flags);
        let [then, otherwise] = [(); 2].map(|()| b.add_region(branch));
        b.within(otherwise, |b| b.break_(branch, direct));
        let exit = b.within(then, |b| move_contents(b, construct, index, &current));
        fallen_from = (b.op(exit) == Op::Fallthrough).then_some(enters);
        if fallen_from.is_some() {
            b.set_op(exit, Op::Break(branch));
        }
        current = b.results(branch).into();
    }
    // Every invocation that gets this far belongs in the last region, so that needs no test.
    move_contents(&mut b, construct, order[order.len() - 1], &current);
    b.set_regions(construct, &[body, continuing]);
    b.set_op(construct, Op::Loop);
    b.set_operands(construct, &[]);
    b.set_flags(construct, Flags::empty());
}

/// The order in which to try a switch's cases. The default comes as late as falling through allows, since it
/// must rule out every case after it.
fn order_of_cases(module: &Module, switch: Inst) -> Vec<usize> {
    let regions = module.regions(switch);
    let falls = |region| module.last(region).is_some_and(|exit| module.op(exit) == Op::Fallthrough);
    let default =
        regions.iter().position(|&region| module.case(region).default).expect("a switch has a default");
    let last = default + regions[default..].iter().take_while(|&&region| falls(region)).count();
    (last + 1..regions.len()).chain(0..=last).collect()
}

/// Whether a selector that has picked no earlier case picks this one, rather than one of the `later`.
fn picks(b: &mut Builder<'_>, switch: Inst, index: usize, later: &[usize]) -> Value {
    let (selector, case) = (b.operand(switch, 0), |index: usize| b.case(b.regions(switch)[index]));
    let is_default = case(index).default;
    let tested = if is_default { later } else { &[index] };
    let values: Vec<_> = tested.iter().flat_map(|&index| case(index).values.clone()).collect();
    let is_any = values.into_iter().fold(None, |either, value| {
        let test = b.ieq(selector, value);
        Some(either.map_or(test, |either| b.or(either, test)))
    });
    let is_any = is_any.unwrap_or_else(|| b.const_bool(false));
    if is_default { b.not(is_any) } else { is_any }
}

/// Moves the continuing region to the loop's only `continue`, which ends its body.
fn continue_at_end(module: &mut Module, construct: Inst, exit: Inst) {
    let (body, arguments) = (module.regions(construct)[0], module.operands(exit));
    let mut b = Builder::before(module, exit);
    let next = inline_continuing(&mut b, construct, &arguments);
    b.set_operands(exit, &next);
    let carried = Values::from(b.parameters(body));
    repeat_only(module, construct, &carried);
}

/// Moves the continuing region to the start of the body, where the first iteration skips it.
///
/// Invocations that `continue` apart have reconverged there, as they had at the region.
fn continue_at_start(module: &mut Module, construct: Inst, exits: &[Inst]) {
    let (&[body, continuing], initial) = (module.regions(construct), module.operands(construct)) else {
        return;
    };
    let (old, passed) = (Values::from(module.parameters(body)), Values::from(module.parameters(continuing)));
    let mut unset: Values = passed.iter().map(|&value| module.undef(module.type_of(value))).collect();
    unset.push(module.const_bool(false));
    let mut carried: Values = passed.iter().map(|&value| module.add_parameter_like(body, value)).collect();
    carried.push(module.add_parameter(body, Type::BOOL));
    module.set_operands(construct, &unset);
    let has_run = module.const_bool(true);
    exits.iter().for_each(|&exit| module.push_operand(exit, has_run));

    let (arguments, has_run) = (&carried[..passed.len()], carried[passed.len()]);
    let mut b = Builder::before(module, construct);
    b.set_cursor(b.start_of(body));
    let current = b.if_else(has_run, |b| inline_continuing(b, construct, arguments), |_| initial);
    old.iter().zip(&current).for_each(|(&old, &new)| module.replace_value(old, new));
    module.retain_parameters(body, |index| index >= old.len());
    repeat_only(module, construct, &carried);
}

/// Moves the continuing region's code to the cursor, and gives the next iteration's arguments.
fn inline_continuing(b: &mut Builder<'_>, construct: Inst, arguments: &[Value]) -> Values {
    let exit = move_contents(b, construct, 1, arguments);
    let (op, operands) = (b.op(exit), b.operands(exit));
    b.remove(exit);
    let Op::BreakIf(when) = op else { return operands };
    let (next, results) = operands[1..].split_at(operands.len() - 1 - b.results(construct).len());
    let side = |leaves: bool| {
        move |b: &mut Builder<'_>| {
            if leaves {
                b.break_(construct, results);
            }
        }
    };
    b.if_else(operands[0], side(when), side(!when));
    next.into()
}

/// Fills an empty continuing region with a `repeat` of new parameters, which have the types of `carried`.
fn repeat_only(module: &mut Module, construct: Inst, carried: &[Value]) {
    let continuing = module.regions(construct)[1];
    let passed: Values = carried.iter().map(|&value| module.add_parameter_like(continuing, value)).collect();
    module.insert(Cursor::End(continuing), Op::Repeat, &passed, &[]);
}
