//! Builds the list of `x in ["a", "b"]` once, at load. The crate would build it anew for every call.

use cel::{
    IdedExpr,
    common::{
        ast::{Expr, LiteralValue},
        types::CelList,
        value::Val,
    },
};

use super::rewrite::IS_IN_LITERAL;

/// Each list becomes a variable whose name is this and its number.
const PREFIX: &str = "@list";

#[derive(Default)]
pub struct Lists(Vec<CelList<'static>>);

impl Lists {
    /// Takes the lists of texts out of a rewritten expression.
    pub fn take_from(&mut self, expression: &mut IdedExpr) {
        match &mut expression.expr {
            Expr::Call(call) => {
                if let [_, list] = &mut call.args[..]
                    && call.func_name == IS_IN_LITERAL
                    && let Some(texts) = texts(&list.expr)
                {
                    list.expr = Expr::Ident(format!("{PREFIX}{}", self.0.len()));
                    self.0.push(texts.into());
                }
                call.args.iter_mut().for_each(|operand| self.take_from(operand));
            }
            Expr::Comprehension(each) => self.take_from(&mut each.loop_step),
            _ => {}
        }
    }

    pub fn get(&self, name: &str) -> Option<&CelList<'static>> {
        self.0.get(name.strip_prefix(PREFIX)?.parse::<usize>().ok()?)
    }
}

fn texts(list: &Expr) -> Option<Vec<Box<dyn Val>>> {
    let Expr::List(list) = list else { return None };
    let text = |item: &IdedExpr| match &item.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(Box::new(text.clone()) as Box<dyn Val>),
        _ => None,
    };
    list.elements.iter().map(text).collect()
}
