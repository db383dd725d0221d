//! `marked(name)` and `marked(name, value)`, and the values of marks and amounts.
//!
//! The `cel` crate's functions can be given no state, so each becomes an index into a hidden variable.

use std::fmt;

use cel::{
    ExecutionError, IdedExpr,
    common::{
        ast::{CallExpr, Expr, ListExpr, LiteralValue, operators},
        traits::Indexer,
        types::{CelBool, CelString, DYN_TYPE, Kind, MAP_TYPE, Type},
        value::{CowVal, Val},
    },
};

use super::{
    Condition, Facts, Outcome,
    arithmetic::Numeric,
    failure, meter,
    syntax::{node, parts},
    view,
};
use crate::{
    call::limits,
    policy::{
        limit::Amount,
        marks::{MarkValue, Marks},
    },
};

pub const MARKS: &str = "@marks";
/// From here on, several whole numbers share one double.
const EXACT_BELOW: f64 = (1_u64 << 53) as f64;

/// One place where a condition asks about a mark.
pub struct MarkRead {
    pub name: String,
    pub has_value: bool,
    /// Whether a mark that is set goes towards making the condition hold, or against. `None` where that is not plain.
    pub makes_it_hold: Option<bool>,
}

pub fn is_marked(call: &CallExpr) -> bool {
    call.func_name == "marked" && call.target.is_none()
}

/// Adds those in `expression`, whose being true goes towards `holds`.
pub fn find_reads(expression: &IdedExpr, holds: Option<bool>, found: &mut Vec<MarkRead>) -> Result<(), String> {
    let within = match &expression.expr {
        Expr::Call(call) if is_marked(call) => {
            let ([name] | [name, _]) = &call.args[..] else {
                return Err(r#"`marked` takes a name and perhaps a value, as in marked("seen", args.id)"#.into());
            };
            let Expr::Literal(LiteralValue::String(name)) = &name.expr else {
                return Err(r#"write the mark's name out, in quotes, as in marked("untrusted")"#.into());
            };
            found.push(MarkRead { name: name.inner().into(), has_value: call.args.len() == 2, makes_it_hold: holds });
            None
        }
        Expr::Call(call) if call.func_name == operators::LOGICAL_NOT => holds.map(|holds| !holds),
        Expr::Call(call) if [operators::LOGICAL_AND, operators::LOGICAL_OR].contains(&&*call.func_name) => holds,
        // `all` and `exists` join their turns with `&&` and `||`.
        Expr::Comprehension(_) => holds,
        _ => None,
    };
    parts(expression).into_iter().try_for_each(|part| find_reads(part, within, found))
}

pub fn redirect(call: &mut CallExpr) {
    let key = node(Expr::List(ListExpr::new(std::mem::take(&mut call.args))));
    call.func_name = operators::INDEX.into();
    call.args = vec![node(Expr::Ident(MARKS.into())), key];
}

#[derive(Clone, Copy)]
pub struct MarksView<'a>(pub &'a Marks);

impl MarksView<'_> {
    fn has(self, key: &dyn Val) -> Result<CelBool, ExecutionError> {
        let texts = view::items(key).map(|item| text(item.as_ref()).map_err(failure));
        let mut texts = texts.collect::<Result<Vec<_>, _>>()?.into_iter();
        let name = texts.next().unwrap_or_default();
        self.0.has(&name, texts.next().map(MarkValue::new)).map(CelBool::from).map_err(failure)
    }
}

impl fmt::Debug for MarksView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MARKS)
    }
}

impl Val for MarksView<'_> {
    fn get_type(&self) -> &Type {
        &MAP_TYPE
    }

    fn cel_type() -> &'static Type {
        &DYN_TYPE
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(*self)
    }
}

impl Indexer for MarksView<'_> {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Outcome<'b, 'v>
    where
        Self: 'v,
    {
        self.has(key).map(CowVal::owned)
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(Box::new(self.has(key)?))
    }
}

fn text(value: &dyn Val) -> Result<String, String> {
    meter::spend_on_reading(meter::text_length(value));
    limits::TEXT.check("a mark's value", meter::text_length(value)).map_err(|error| error.to_string())?;
    match (value.downcast_ref::<CelString<'_>>(), Numeric::of(value)) {
        (Some(text), _) => Ok(text.inner().into()),
        (_, Some(Numeric::Integer(integer))) => Ok(integer.to_string()),
        (_, Some(Numeric::Double(double))) if double.abs() < EXACT_BELOW => Ok(double.to_string()),
        (_, Some(Numeric::Double(_))) => {
            Err("a mark's value is too large a number to be exact; send it as text".into())
        }
        _ => Err("a mark's value is neither text nor a number".into()),
    }
}

impl Condition {
    /// Its value as a mark's, or each of them if it is a list. An error quotes no value.
    pub fn texts(&self, facts: &Facts<'_>, most: usize) -> Result<Vec<String>, String> {
        self.value(facts, |value| match value.get_type().kind() {
            Kind::List if view::length(value) > most => Err(format!("a mark may have only {most} values")),
            Kind::List => view::items(value).map(|item| text(item.as_ref())).collect(),
            _ => Ok(vec![text(value)?]),
        })?
    }

    pub fn amount(&self, facts: &Facts<'_>) -> Result<Amount, String> {
        let amount = self.value(facts, |value| match Numeric::of(value)? {
            Numeric::Integer(integer) => Amount::parse(&integer.to_string()),
            Numeric::Double(double) => Amount::of(double),
        })?;
        amount.ok_or_else(|| "its amount is negative, or is not a number".into())
    }
}
