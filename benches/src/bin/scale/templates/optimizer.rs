//! Shapes that strain the optimizer, as a back end runs it.

use super::{COMPUTE, Template};
use crate::SCALAR;

pub(super) const TEMPLATES: &[Template] = &[
    // Each question about bits and ranges could follow the whole chain, by two paths at each link.
    Template {
        name: "known-bits",
        options: SCALAR,
        body: "
            | %sum? = iadd %x~, %x0
            | %mixed? = ixor %sum?, %x~
            | %low? = iand %mixed?, 65535
            | %fits? = ult %low?, ?
            | %half? = sdiv %low?, 3
            | %x? = select %fits?, %half?, %mixed?
            store %word, %x&",
        ..COMPUTE
    },
    // Each sum and each offset could be expanded through all the earlier ones.
    Template {
        name: "linear-terms",
        options: SCALAR,
        body: "
            | %next? = iadd %x~, ?
            | %scaled? = imul %next?, 3
            | %rest? = isub %scaled?, %x~
            | %x? = iadd %rest?, %x0
            | %at? = deref.array %words, %x?
            | store %at?, %next?",
        ..COMPUTE
    },
    // Each comparison comes after the facts of all the earlier returns.
    Template {
        name: "guards",
        options: SCALAR,
        body: "
            | %at? = deref.array %words, ?
            | %x? = load %at?
            | %past? = ult %x~, %x?
            | if %past? { return }
            | store %word, %x?",
        ..COMPUTE
    },
    // Many constant arrays.
    Template {
        name: "tables",
        options: SCALAR,
        body: "
            | var @table?: array<u32, 4>
            | %table? = deref.var @table?
            | store %table?, array<u32, 4>(2, 3, 5, ?)
            | %at? = deref.array %table?, %x~
            | %x? = load %at?
            store %word, %x&",
        ..COMPUTE
    },
    // One constant array, written element by element and then read as often.
    Template {
        name: "long-table",
        options: SCALAR,
        body: "
            var @table: array<u32, &>
            %table = deref.var @table
            | %to? = deref.array %table, ~
            | store %to?, ?

            | %at? = deref.array %table, %x~
            | %x? = load %at?
            store %word, %x&",
        ..COMPUTE
    },
    // Values that are all live until a branch of their own, and a chain that sinks whole.
    Template {
        name: "sinking",
        options: SCALAR,
        body: "
            | %f? = sin %f~
            | %x? = imul %x0, ?

            | %taken? = ieq %x0, ?
            | if %taken? { store %word, %x? }
            if %taken1 { store %float, %f& }",
        ..COMPUTE
    },
    // Far more invariants in one loop than there are registers for.
    Template {
        name: "hoisting",
        options: SCALAR,
        body: "
            ^rounds: loop {
              %y0 = load %word
            | %x? = imul %x0, ?
            | %high? = ushr %y~, 3
            | %y? = ixor %high?, %x?
              store %word, %y&
              %done = ieq %y&, 0
              if %done { break ^rounds }
            }",
        ..COMPUTE
    },
    // Loops with no hint, which are unrolled by their size until the budget is spent.
    Template {
        name: "short-loops",
        options: SCALAR,
        body: "
            | %x? = ^loop?: loop (%i? = 0, %y? = %x~) {
            |   %done? = uge %i?, 8
            |   if %done? { break ^loop?, %y? }
            |   %next? = iadd %i?, 1
            |   %square? = imul %y?, %y?
            |   %z? = ixor %square?, %i?
            |   continue ^loop?, %next?, %z?
            | }
            store %word, %x&",
        ..COMPUTE
    },
    // A chain of calls, with a function that returns early at each link.
    Template {
        name: "inlining",
        options: SCALAR,
        declarations: "
            fn @step0(%x: u32) -> u32 { return %x }
            | fn @leaf?(%x: u32) -> u32 {
            |   %done = ugt %x, ?
            |   if %done { return %x }
            |   %y = imul %x, %x
            |   return %y
            | }
            | fn @step?(%x: u32) -> u32 {
            |   %y = call @leaf?(%x)
            |   %z = call @step~(%y)
            |   return %z
            | }",
        body: "
            %x = call @step&(%x0)
            store %word, %x",
        ..COMPUTE
    },
    // One factor in every term of a sum.
    Template {
        name: "factoring",
        options: SCALAR,
        body: "
            %scale = sin %f0
            | %at? = deref.array %floats, ?
            | %term? = load %at?
            | %scaled? = fmul %term?, %scale
            | %weighted? = fmul %scaled?, ?.5
            | %f? = fadd %f~, %weighted?
            store %float, %f&",
        ..COMPUTE
    },
    // A factor of its own in each pair of terms, so all the plans meet in one sum.
    Template {
        name: "factors",
        options: SCALAR,
        body: "
            %s0 = sin %f0
            | %s? = sin %s~
            | %a? = fmul %s?, %f0
            | %b? = fmul %s?, %s0
            | %c? = fadd %f~, %a?
            | %f? = fadd %c?, %b?
            store %float, %f&",
        ..COMPUTE
    },
];
