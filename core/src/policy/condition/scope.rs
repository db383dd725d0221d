//! A `remember` rule's scope: CEL whose value is a list of phrases.
//!
//! A phrase that is written as `"scale " + args.name + " in " + args.namespace` is evaluated to its four pieces, not to
//! one text. Otherwise the name `a in b` with the namespace `c` would be the name `a` with the namespace `b in c`.

use std::mem;

use cel::{
    IdedExpr,
    common::{
        ast::{Expr, ListExpr, LiteralValue, operators},
        types::{CelString, Kind},
        value::Val,
    },
};

use super::{Condition, Facts, syntax::node};
use crate::call::limits::Limit;

const NOT_A_LIST: &str = "its scope is not a list of texts";

impl Condition {
    pub fn compile_scope(source: &str) -> Result<Self, String> {
        Self::compile_with(source, |expression| match is_text(expression) {
            true => {
                Err("a scope is a list, so put brackets around it, as in '[\"scale in \" + args.namespace]'".into())
            }
            false => {
                keep_pieces(expression);
                Ok(())
            }
        })
    }

    /// Each phrase as its pieces. An error quotes no value.
    pub fn phrases(&self, facts: &Facts<'_>, most: usize, size: Limit) -> Result<Vec<Vec<String>>, String> {
        self.value(facts, |scope| {
            let phrases = items(scope, most + 1).ok_or(NOT_A_LIST)?;
            if phrases.len() > most {
                return Err(format!("its scope has over {most} phrases"));
            }
            phrases.iter().map(|phrase| pieces(phrase.as_ref(), size)).collect()
        })?
    }
}

fn pieces(phrase: &dyn Val, size: Limit) -> Result<Vec<String>, String> {
    let values = items(phrase, size.0).unwrap_or_else(|| vec![phrase.clone_as_boxed()]);
    let texts: Option<Vec<&str>> =
        values.iter().map(|value| Some(value.downcast_ref::<CelString>()?.inner())).collect();
    let texts = texts.ok_or(NOT_A_LIST)?;
    let bytes = texts.iter().map(|text| text.len()).sum::<usize>() + texts.len();
    size.check("a phrase of its scope", bytes).map_err(|error| error.to_string())?;
    Ok(texts.into_iter().map(str::to_owned).collect())
}

/// The first items of a list. `None` for any other value.
fn items<'v>(list: &(dyn Val + 'v), most: usize) -> Option<Vec<Box<dyn Val + 'v>>> {
    let mut rest = list.as_iterable().filter(|_| list.get_type().kind() == Kind::List)?.iter();
    Some(std::iter::from_fn(|| rest.next().map(Val::clone_as_boxed)).take(most).collect())
}

fn is_text(expression: &IdedExpr) -> bool {
    match &expression.expr {
        Expr::Literal(literal) => matches!(literal, LiteralValue::String(_)),
        Expr::Call(call) => call.func_name == operators::ADD && call.args.iter().any(is_text),
        _ => false,
    }
}

/// Turns each phrase that `list` spells out into the list of its pieces.
fn keep_pieces(list: &mut IdedExpr) {
    match &mut list.expr {
        Expr::List(list) if list.optional_indices.is_empty() => list.elements.iter_mut().for_each(split),
        Expr::Call(call) if call.func_name == operators::ADD => call.args.iter_mut().for_each(keep_pieces),
        Expr::Call(call) if call.func_name == operators::CONDITIONAL => {
            call.args.iter_mut().skip(1).for_each(keep_pieces)
        }
        Expr::Comprehension(each) => keep_pieces(&mut each.loop_step),
        _ => {}
    }
}

fn split(phrase: &mut IdedExpr) {
    match &mut phrase.expr {
        Expr::Call(call) if call.func_name == operators::CONDITIONAL => call.args.iter_mut().skip(1).for_each(split),
        _ => *phrase = node(Expr::List(ListExpr::new(summands(mem::take(phrase))))),
    }
}

fn summands(sum: IdedExpr) -> Vec<IdedExpr> {
    match sum.expr {
        Expr::Call(call) if call.func_name == operators::ADD => call.args.into_iter().flat_map(summands).collect(),
        _ => vec![sum],
    }
}
