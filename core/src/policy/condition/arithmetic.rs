//! `+`, `-`, `*`, `/` and `%`. JSON has one kind of number, so CEL's three mix freely.
//!
//! Integers stay exact, and one that overflows is an error.

use cel::{
    ExecutionError,
    common::{
        types::{CelDouble, CelInt, CelList, CelUInt, Kind},
        value::{CowVal, Val},
    },
};

use super::{
    Operands, Outcome, failure, meter,
    quotient::{self, Quotient, is_quotient},
    view,
};

#[derive(Clone, Copy)]
pub enum Numeric {
    Integer(i128),
    Double(f64),
}

impl Numeric {
    pub fn of(value: &dyn Val) -> Option<Self> {
        let int = value.downcast_ref::<CelInt>().map(|int| Self::Integer((**int).into()));
        int.or_else(|| value.downcast_ref::<CelUInt>().map(|uint| Self::Integer((**uint).into())))
            .or_else(|| value.downcast_ref::<CelDouble>().map(|double| Self::Double(**double)))
    }

    pub fn as_double(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Double(double) => double,
        }
    }
}

pub fn add<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    let left = operands[0].as_ref();
    let right = operands[1].as_ref();
    match (left.get_type().kind(), right.get_type().kind(), left.as_adder()) {
        (Kind::List, Kind::List, _) => {
            let items = view::items(left).chain(view::items(right)).map(CowVal::into_owned);
            let items = items.inspect(|item| meter::spend_on_building(meter::footprint(item.as_ref())));
            Ok(CowVal::owned(CelList::from(items.collect::<Vec<_>>())))
        }
        (Kind::String | Kind::Bytes | Kind::Duration | Kind::Timestamp, _, Some(adder)) => {
            meter::spend_on_building(meter::text_length(left) + meter::text_length(right));
            Ok(CowVal::Owned(adder.add(right)?.into_owned()))
        }
        _ => calculate("+", &operands, i128::checked_add, |a, b| a + b),
    }
}

pub fn subtract<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    match (operands[0].get_type().kind(), operands[0].as_subtractor()) {
        (Kind::Duration | Kind::Timestamp, Some(time)) => {
            Ok(CowVal::Owned(time.sub(operands[1].as_ref())?.into_owned()))
        }
        _ => calculate("-", &operands, i128::checked_sub, |a, b| a - b),
    }
}

pub fn multiply<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    calculate("*", &operands, i128::checked_mul, |a, b| a * b)
}

/// Keeps the fraction, since `90 / 100` may have been sent as `90.0 / 100.0`.
pub fn divide<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    match numbers("/", &operands)? {
        (Numeric::Integer(a), Numeric::Integer(b)) if b != 0 && a % b != 0 => {
            Ok(CowVal::owned(Quotient(CelDouble::from(a as f64 / b as f64))))
        }
        _ => divide_as_cel(operands),
    }
}

/// Drops the fraction where both operands are integers.
pub fn divide_as_cel<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    refuse_zero(operands[1].as_ref())?;
    calculate("/", &operands, i128::checked_div, |a, b| a / b)
}

pub fn remainder<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    refuse_zero(operands[1].as_ref())?;
    if has_quotient(&operands) {
        return Err(quotient::not_whole());
    }
    calculate("%", &operands, i128::checked_rem, |a, b| a % b)
}

fn has_quotient(operands: &Operands<'_, '_>) -> bool {
    operands.iter().any(|operand| is_quotient(operand.as_ref()))
}

fn refuse_zero(divisor: &dyn Val) -> Result<(), ExecutionError> {
    let is_zero = Numeric::of(divisor).is_some_and(|divisor| divisor.as_double() == 0.0);
    if is_zero { Err(failure("it divides by zero")) } else { Ok(()) }
}

fn numbers(sign: &str, operands: &Operands<'_, '_>) -> Result<(Numeric, Numeric), ExecutionError> {
    Numeric::of(operands[0].as_ref()).zip(Numeric::of(operands[1].as_ref())).ok_or_else(|| {
        ExecutionError::no_such_overload(sign, operands.iter().map(|one| one.get_type().name().to_owned()).collect())
    })
}

fn calculate<'b, 'v>(
    sign: &str,
    operands: &Operands<'b, 'v>,
    on_integers: fn(i128, i128) -> Option<i128>,
    on_doubles: fn(f64, f64) -> f64,
) -> Outcome<'b, 'v> {
    let exact = match numbers(sign, operands)? {
        (Numeric::Integer(a), Numeric::Integer(b)) => on_integers(a, b),
        (a, b) => {
            let result = CelDouble::from(on_doubles(a.as_double(), b.as_double()));
            return Ok(if has_quotient(operands) { CowVal::owned(Quotient(result)) } else { CowVal::owned(result) });
        }
    };
    // The result has the type of an operand, and is signed where it can be.
    let has = |kind| operands.iter().any(|operand| operand.get_type().kind() == kind);
    let int = exact.and_then(|exact| i64::try_from(exact).ok()).filter(|_| has(Kind::Int));
    let uint = exact.and_then(|exact| u64::try_from(exact).ok()).filter(|_| has(Kind::UInt));
    match (int, uint) {
        (Some(int), _) => Ok(CowVal::owned(CelInt::from(int))),
        (_, Some(uint)) => Ok(CowVal::owned(CelUInt::from(uint))),
        _ => Err(failure("a whole number overflows")),
    }
}
