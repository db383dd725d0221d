//! Checks the names in a condition, and finds what its cost depends on.

use cel::{
    Context, ExecutionError, IdedExpr,
    common::ast::{CallExpr, Expr, LiteralValue, operators},
};

use super::{
    ENV, extensions,
    facts::VARIABLES,
    marked::is_marked,
    syntax::{field, is_constant, is_variable, node, parts},
};
use crate::text::likely_fix;

/// Evaluation recurses for each level, on whichever thread has the check.
const MOST_DEPTH: usize = 32;

/// These fields are explained on `Condition`.
pub struct Shape {
    pub nesting: u32,
    pub loops: u32,
    pub arguments: Vec<String>,
    pub sees_all: bool,
    pub variables: Vec<&'static str>,
}

pub fn shape(expression: &IdedExpr) -> Result<Shape, String> {
    let mut inspector = Inspector::default();
    inspector.visit(expression, 0, 0)?;
    let Inspector { nesting, loops, arguments, uses_of_args, variables, .. } = inspector;
    Ok(Shape { nesting, loops, sees_all: uses_of_args > arguments.len(), arguments, variables })
}

#[derive(Default)]
struct Inspector<'a> {
    /// The variables of the loops around this point.
    names: Vec<&'a str>,
    nesting: u32,
    loops: u32,
    arguments: Vec<String>,
    uses_of_args: usize,
    variables: Vec<&'static str>,
}

impl<'a> Inspector<'a> {
    /// `expression` is `depth` levels deep, and inside `nesting` loops.
    fn visit(&mut self, expression: &'a IdedExpr, depth: usize, nesting: u32) -> Result<(), String> {
        if depth == MOST_DEPTH {
            return Err(format!("the condition is over the limit of {MOST_DEPTH} levels deep; split it into rules"));
        }
        let argument = field(&expression.expr).filter(|(owner, _)| is_variable(owner, "args"));
        self.arguments.extend(argument.map(|(_, name)| name.to_owned()));
        self.uses_of_args += usize::from(is_variable(expression, "args"));
        match &expression.expr {
            Expr::Ident(name) if self.names.contains(&name.as_str()) => {}
            Expr::Ident(name) if let Some(variable) = VARIABLES.into_iter().find(|variable| variable == name) => {
                if !self.variables.contains(&variable) {
                    self.variables.push(variable);
                }
            }
            Expr::Ident(name) if ENV.types().find_type(name).is_none() => {
                return Err(format!("unknown variable `{name}`; {}", likely_fix(name, &VARIABLES)));
            }
            Expr::Call(call) if !is_known(call) => {
                return Err(format!(
                    "unknown function `{}`; use CEL's standard ones, or its string, list and math extensions",
                    call.func_name
                ));
            }
            Expr::Struct(_) | Expr::Unspecified => return Err("a condition cannot build a message".into()),
            Expr::Comprehension(each) => {
                self.visit(&each.iter_range, depth + 1, nesting)?;
                self.visit(&each.accu_init, depth + 1, nesting)?;
                let outer_names = self.names.len();
                let own_names = [&each.iter_var, &each.accu_var].into_iter().chain(&each.iter_var2);
                self.names.extend(own_names.map(String::as_str));
                for part in [&each.loop_cond, &each.loop_step] {
                    self.visit(part, depth + 1, nesting + 1)?;
                }
                self.visit(&each.result, depth + 1, nesting)?;
                self.names.truncate(outer_names);
            }
            _ => parts(expression).into_iter().try_for_each(|part| self.visit(part, depth + 1, nesting))?,
        }
        self.nesting = self.nesting.max(nesting);
        self.loops = self.loops.max(nesting + u32::from(nesting > 0 && is_a_search(&expression.expr)));
        if let Expr::Call(call) = &expression.expr {
            self.loops = self.loops.max(match extensions::name(call) {
                // No size of the arguments is small enough to make it quick.
                Some(extensions::RANGE) => u32::MAX,
                Some(name) if extensions::QUADRATIC.contains(&name) => nesting + 2,
                Some(_) => nesting + 1,
                None => 0,
            });
        }
        Ok(())
    }
}

/// Whether it looks through a list, or for a pattern, that may be as long as the call.
fn is_a_search(expression: &Expr) -> bool {
    let Expr::Call(call) = expression else { return false };
    [operators::IN, "matches"].contains(&call.func_name.as_str()) && !call.args.last().is_some_and(is_constant)
}

/// `cel` lists no functions, so this calls the function on nulls and sees whether it is found.
fn is_known(call: &CallExpr) -> bool {
    if extensions::qualified_name(call).is_some() || is_marked(call) {
        return true;
    }
    let null = || node(Expr::Literal(LiteralValue::Null));
    let probe = CallExpr {
        func_name: call.func_name.clone(),
        target: call.target.as_ref().map(|_| Box::new(null())),
        args: call.args.iter().map(|_| null()).collect(),
    };
    let outcome = Context::with_env(ENV.clone()).resolve(&node(Expr::Call(probe)));
    !matches!(outcome, Err(ExecutionError::UndeclaredReference(_)))
}
