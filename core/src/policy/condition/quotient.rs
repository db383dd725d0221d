//! A quotient of two whole numbers that has a fraction, which plain CEL would have dropped.
//!
//! It is a double wherever a fraction makes sense, as in `args.used / args.quota > 0.5`. But the author of
//! `args.n / 100 == 1` expects a whole number, and that rule would silently miss 150. So such a use fails.

use std::any::Any;

use cel::{
    ExecutionError,
    common::{
        traits::{Comparer, Modder, Negator},
        types::{CelDouble, Kind, Type},
        value::Val,
    },
};

use super::{Operands, Outcome, arithmetic::Numeric, failure, meter};

/// What is calculated from a quotient is one too, even where the result is whole again.
#[derive(Clone, Copy, Debug)]
pub struct Quotient(pub CelDouble);

/// A downcast finds the double inside, so a quotient is recognised as the only double that answers `%`.
pub fn is_quotient(value: &dyn Val) -> bool {
    value.get_type().kind() == Kind::Double && value.as_modder().is_some()
}

pub fn not_whole() -> ExecutionError {
    failure("a division leaves a fraction where a whole number is expected; write `int(x) / n` to drop the fraction")
}

/// Fails where a quotient is compared with a whole number, or with a quotient that differs only in its fraction.
pub fn check_equality(left: &dyn Val, right: &dyn Val) -> Result<(), ExecutionError> {
    let Some((a, b)) = Numeric::of(left).zip(Numeric::of(right)) else { return Ok(()) };
    let a = a.as_double();
    let b = b.as_double();
    let is_ambiguous = match (is_quotient(left), is_quotient(right)) {
        (true, true) => a.fract() == 0.0 || b.fract() == 0.0 || (a != b && a.trunc() == b.trunc()),
        (true, false) => b.fract() == 0.0,
        (false, true) => a.fract() == 0.0,
        (false, false) => false,
    };
    if is_ambiguous { Err(not_whole()) } else { Ok(()) }
}

/// Passes on an index or a key that is no quotient, and charges for reading it.
pub fn check_index<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    if is_quotient(operands[0].as_ref()) { Err(not_whole()) } else { meter::read(operands) }
}

impl Val for Quotient {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        CelDouble::cel_type()
    }

    /// The crate's ordering and conversions downcast their operands, and must find a plain double.
    fn as_any(&self) -> Option<&dyn Any> {
        Some(&self.0)
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(&self.0)
    }

    fn as_modder<'b, 'v>(&'b self) -> Option<&'b (dyn Modder + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_negator<'b, 'v>(&'b self) -> Option<&'b (dyn Negator + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.0.equals(other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(*self)
    }
}

impl Modder for Quotient {
    fn modulo<'b, 'v>(&'b self, _: &(dyn Val + 'v)) -> Outcome<'b, 'v>
    where
        Self: 'v,
    {
        Err(not_whole())
    }
}

impl Negator for Quotient {
    fn negate<'v>(&self) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(Box::new(Self(CelDouble::from(-*self.0))))
    }
}
