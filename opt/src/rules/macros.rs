//! The written form of rules.

/// Makes a table of [`Rule`](crate::rules::Rule)s, of type `&'static [Rule]`.
///
/// A row is `pattern => replacement;`, with both sides in prefix form. The first row that matches wins.
///
/// | Written | Stands for |
/// |---|---|
/// | `(IAdd x y)` | An [`AluOp`](tepui_ir::AluOp). The first two operands of a commutative op match in either order |
/// | `(#NAME x y)` | The [`OwnOp`](tepui_ir::eval::OwnOp) in the static `NAME` |
/// | `a`, `b`, `c`, `d` | Any value |
/// | `K`, `L`, `M` | Any constant |
/// | `2`, `0.5`, `minus_one`, `minus_zero`, `true`, `false` | A constant that has this in every lane. It is held as an `f64` |
/// | `(U32: x)` | `x`, with lanes of this [`Type`](tepui_ir::Type) apart from signedness |
///
/// After the replacement may come `if` and [`Condition`](crate::rules::Condition)s joined by `&&`. A rule that does not
/// keep every bit of a float ends with a comma and the [`FastMath`](tepui_ir::FastMath) permissions that it needs.
///
/// ```
/// static RULES: &[tepui_opt::rules::Rule] = tepui_opt::rules! {
///     (IMul a K) => (Shl a (FindLsb K)) if Bits(K, u64::is_power_of_two);
///     (SToF a) => (UToF a) if Known(a, |known| known.is_non_negative());
///     (FSub a a) => 0, NO_NAN | NO_INF;
/// };
/// ```
#[macro_export]
macro_rules! rules {
    ($(
        ($($pattern:tt)*) => $replacement:tt
        $(if $($condition:ident $(($($argument:tt)*))?)&&+)? $(, $($needs:ident)|+)?;
    )*) => {
        const { &[$($crate::rules::Rule {
            text: concat!(stringify!(($($pattern)*)), " => ", stringify!($replacement)),
            op: $crate::rule_part!(operator $($pattern)*),
            operands: $crate::rule_part!(operands $($pattern)*),
            replacement: $crate::rule_part!(pattern $replacement),
            conditions: &[$($($crate::rule_part!(condition $condition $($($argument)*)?)),+)?],
            needs: $crate::rules::ir::FastMath::empty()$($(.union($crate::rules::ir::FastMath::$needs))+)?,
        }),*] }
    };
}

/// Translates the part of a rule that its first word names.
#[doc(hidden)]
#[macro_export]
macro_rules! rule_part {
    (operator # $op:ident $($operand:tt)*) => { $crate::rules::Operator::Own(&$op) };
    (operator $op:ident $($operand:tt)*) => { $crate::rules::Operator::Alu($crate::rules::ir::AluOp::$op) };
    (operands $(#)? $op:ident $($operand:tt)*) => { &[$($crate::rule_part!(pattern $operand)),*] };

    (pattern true) => { $crate::rules::Pattern::Number(1.0) };
    (pattern false) => { $crate::rules::Pattern::Number(0.0) };
    (pattern minus_one) => { $crate::rules::Pattern::Number(-1.0) };
    (pattern minus_zero) => { $crate::rules::Pattern::Number(-0.0) };
    (pattern $name:ident) => { $crate::rules::Pattern::Variable($crate::rule_part!(variable $name)) };
    (pattern $number:literal) => { $crate::rules::Pattern::Number($number as f64) };
    (pattern ($ty:ident : $inner:tt)) => {
        $crate::rules::Pattern::Typed($crate::rules::ir::Type::$ty, &$crate::rule_part!(pattern $inner))
    };
    (pattern ($($op:tt)*)) => {
        $crate::rules::Pattern::Op($crate::rule_part!(operator $($op)*), $crate::rule_part!(operands $($op)*))
    };

    (variable a) => { $crate::rules::Variable::A };
    (variable b) => { $crate::rules::Variable::B };
    (variable c) => { $crate::rules::Variable::C };
    (variable d) => { $crate::rules::Variable::D };
    (variable K) => { $crate::rules::Variable::K };
    (variable L) => { $crate::rules::Variable::L };
    (variable M) => { $crate::rules::Variable::M };
    (variable $other:ident) => {
        compile_error!(concat!("a rule's variables are a, b, c, d, K, L and M, not ", stringify!($other)))
    };

    (condition $name:ident) => { $crate::rules::Condition::$name };
    (condition BothBits $first:ident, $second:ident, $test:expr) => {
        $crate::rules::Condition::BothBits(
            $crate::rule_part!(variable $first), $crate::rule_part!(variable $second), $test,
        )
    };
    (condition $name:ident $variable:ident, $test:expr) => {
        $crate::rules::Condition::$name($crate::rule_part!(variable $variable), $test)
    };
}
