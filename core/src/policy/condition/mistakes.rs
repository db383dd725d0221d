//! Finds the parts of a condition that could never work, whatever the call, and compiles its patterns.

use cel::{
    ExecutionError, IdedExpr, Value,
    common::{
        ast::{CallExpr, Expr, LiteralValue, operators},
        types::{CelString, Kind},
    },
};

use super::{
    Facts, OWN_ERROR, Variables, evaluate,
    facts::OF_FIXED_TYPE,
    fields::{Known, check_group},
    lists::Lists,
    matches::Patterns,
    rewrite::rewritten,
    syntax::{call, field, is_constant, node, operands, parts, uses_only},
};
use crate::{
    call::{Level, Role, Subject},
    text::{closest, likely_fix},
};

pub fn check(expression: &IdedExpr) -> Result<Patterns, String> {
    let mut checker = Checker::default();
    checker.visit(expression)?;
    Ok(checker.patterns)
}

#[derive(Default)]
struct Checker<'a> {
    /// The variable of each loop around this point.
    loops: Vec<LoopVariable<'a>>,
    patterns: Patterns,
}

struct LoopVariable<'a> {
    name: &'a str,
    /// The texts that it is known to take.
    texts: Vec<String>,
    known: Option<Known>,
}

impl<'a> Checker<'a> {
    fn visit(&mut self, expression: &'a IdedExpr) -> Result<(), String> {
        if let Expr::Comprehension(each) = &expression.expr {
            self.visit(&each.iter_range)?;
            let known = self.known(&each.iter_range).and_then(Known::item);
            self.loops.push(LoopVariable { name: &each.iter_var, texts: self.texts_in(&each.iter_range), known });
            self.visit(&each.loop_step)?;
            self.loops.pop();
            self.visit(&each.accu_init)?;
            return self.visit(&each.result);
        }
        if let Some((owner, name)) = field(&expression.expr)
            && let Some(owner) = self.known(owner)
        {
            owner.check_field(name)?;
        }
        parts(expression).into_iter().try_for_each(|part| self.visit(part))?;
        if let Expr::Call(call) = &expression.expr {
            self.check_call(call)?;
        }
        self.try_out(expression)
    }

    fn check_call(&mut self, call: &CallExpr) -> Result<(), String> {
        match (call.func_name.as_str(), &operands(call)[..]) {
            ("matches", [_, pattern]) => self.texts(pattern).iter().try_for_each(|source| {
                self.patterns.add(source).map_err(|error| format!("the pattern of `matches` {error}"))
            }),
            ("matches", _) => Err(r#"`matches` takes one pattern, as in tool.matches("^get_")"#.into()),
            (getter, [_, zone]) if getter.starts_with("get") => {
                self.texts(zone).iter().try_for_each(|zone| check_zone(zone))
            }
            (operators::EQUALS | operators::NOT_EQUALS, [left, right]) => {
                self.check_types(left, right)?;
                self.check_words(left, &self.texts(right))?;
                self.check_words(right, &self.texts(left))
            }
            (operators::LESS | operators::LESS_EQUALS | operators::GREATER | operators::GREATER_EQUALS, sides) => {
                sides.iter().try_for_each(|side| self.check_order(side))
            }
            (operators::IN, [wanted, container]) => {
                if let Expr::List(list) = &container.expr {
                    list.elements.iter().try_for_each(|item| self.check_types(wanted, item))?;
                }
                if self.known(container) == Some(Known::Groups) {
                    self.texts(wanted).iter().try_for_each(|word| check_group(word))?;
                }
                self.check_words(wanted, &self.texts_in(container))
            }
            _ => Ok(()),
        }
    }

    /// Roles and levels are text, so `role >= "operator"` would admit a viewer and refuse an admin.
    fn check_order(&self, side: &IdedExpr) -> Result<(), String> {
        let (name, example) = match &side.expr {
            Expr::Ident(name) if self.loop_variable(name).is_some() => return Ok(()),
            Expr::Ident(name) if name == "role" => (name, r#"["operator", "admin"]"#),
            Expr::Ident(name) if name == "level" => (name, r#"["confirm", "destructive"]"#),
            _ => return Ok(()),
        };
        Err(format!("`{name}` is text, which `<` and `>` order by the alphabet; write such as {name} in {example}"))
    }

    /// Refuses a word that `variable` can never be.
    fn check_words(&self, variable: &IdedExpr, words: &[String]) -> Result<(), String> {
        if self.known(variable) == Some(Known::Group) {
            return words.iter().try_for_each(|word| check_group(word));
        }
        let Expr::Ident(name) = &variable.expr else { return Ok(()) };
        let fix = |word: &str| match name.as_str() {
            _ if self.loop_variable(name).is_some() => None,
            "level" if !Level::WORDS.contains(&word) => Some(likely_fix(word, Level::WORDS)),
            "role" if !Role::WORDS.contains(&word) => Some(likely_fix(word, Role::WORDS)),
            "requester" => {
                Subject::new(word).filter(|it| it.as_str() != word).map(|it| format!("did you mean `{it}`?"))
            }
            _ => None,
        };
        words
            .iter()
            .try_for_each(|word| fix(word).map_or(Ok(()), |fix| Err(format!("`{name}` is never `{word}`; {fix}"))))
    }

    /// Refuses to compare such as the day of the week with `"Saturday"`.
    fn check_types(&self, left: &IdedExpr, right: &IdedExpr) -> Result<(), String> {
        match (self.type_of(left), self.type_of(right)) {
            (Some(left), Some(right)) if left != right => {
                Err(format!("it compares {left} with {right}, which are never equal"))
            }
            _ => Ok(()),
        }
    }

    /// `None` where the type depends on the call.
    fn type_of(&self, expression: &IdedExpr) -> Option<&'static str> {
        let may_vary = matches!(&expression.expr, Expr::Call(call) if call.func_name == operators::CONDITIONAL);
        let variables = Variables { facts: &Facts::sample(), patterns: &self.patterns, lists: &Lists::default() };
        let kind = (self.has_fixed_types(expression) && !may_vary)
            .then(|| evaluate(&rewritten(expression), &variables, |value| value.get_type().kind()));
        match kind?.ok()? {
            Kind::Int | Kind::UInt | Kind::Double => Some("a number"),
            Kind::String => Some("text"),
            Kind::Boolean => Some("a boolean"),
            Kind::List => Some("a list"),
            Kind::Timestamp => Some("a timestamp"),
            Kind::Duration => Some("a duration"),
            _ => None,
        }
    }

    /// Runs a part that needs no arguments. Wrong types would fail for every call, as would any error of a constant.
    fn try_out(&self, expression: &IdedExpr) -> Result<(), String> {
        if !self.has_fixed_types(expression) {
            return Ok(());
        }
        let variables = Variables { facts: &Facts::sample(), patterns: &self.patterns, lists: &Lists::default() };
        match evaluate(&rewritten(expression), &variables, |_| ()) {
            Err(ExecutionError::NoSuchOverload(types)) => Err(format!("a value has the wrong type ({types})")),
            Err(error) if is_constant(expression) => Err(match error {
                ExecutionError::FunctionError { function, message } if function == OWN_ERROR => message,
                ExecutionError::FunctionError { function, .. } if function == "timestamp" => {
                    "a timestamp is not valid; write it as in 2030-01-31T09:00:00Z".into()
                }
                other => format!("a part of it always fails: {other}"),
            }),
            _ => Ok(()),
        }
    }

    fn has_fixed_types(&self, expression: &IdedExpr) -> bool {
        uses_only(expression, &|name| OF_FIXED_TYPE.contains(&name) && self.loop_variable(name).is_none())
    }

    fn loop_variable(&self, wanted: &str) -> Option<&LoopVariable<'a>> {
        self.loops.iter().rev().find(|variable| variable.name == wanted)
    }

    fn known(&self, expression: &IdedExpr) -> Option<Known> {
        Known::of(expression, &|name| self.loop_variable(name).map_or(Known::variable(name), |it| it.known))
    }

    /// The texts that `expression` is known to be, for some call or on some turn of a loop.
    fn texts(&self, expression: &IdedExpr) -> Vec<String> {
        match &expression.expr {
            Expr::Ident(name) => self.loop_variable(name).map(|it| it.texts.clone()).unwrap_or_default(),
            Expr::Call(call) if call.func_name == operators::CONDITIONAL => {
                call.args[1..].iter().flat_map(|branch| self.texts(branch)).collect()
            }
            _ => match constant(expression) {
                Some(Value::String(text)) => vec![text.to_string()],
                _ => Vec::new(),
            },
        }
    }

    /// The known texts among the items of a list, or the keys of a map.
    fn texts_in(&self, container: &IdedExpr) -> Vec<String> {
        let step = match &container.expr {
            Expr::List(_) => 1,
            Expr::Map(_) => 2,
            _ => return Vec::new(),
        };
        parts(container).into_iter().step_by(step).flat_map(|item| self.texts(item)).collect()
    }
}

fn constant(expression: &IdedExpr) -> Option<Value> {
    let variables = Variables { facts: &Facts::sample(), patterns: &Patterns::default(), lists: &Lists::default() };
    let value =
        is_constant(expression).then(|| evaluate(&rewritten(expression), &variables, |it| it.as_ref().try_into()));
    value?.ok()?.ok()
}

fn check_zone(zone: &str) -> Result<(), String> {
    let hour_there = CallExpr {
        func_name: "getHours".into(),
        target: Some(Box::new(call("timestamp", vec![node(Expr::Literal(LiteralValue::Int(0.into())))]))),
        args: vec![node(Expr::Literal(LiteralValue::String(CelString::from(zone.to_owned()))))],
    };
    if constant(&node(Expr::Call(hour_there))).is_some() {
        return Ok(());
    }
    let names = chrono_tz::TZ_VARIANTS.map(|zone| zone.name());
    let city = format!("/{}", zone.trim().replace(' ', "_").to_lowercase());
    let fix =
        match names.into_iter().find(|name| name.to_lowercase().ends_with(&city)).or_else(|| closest(zone, &names)) {
            Some(name) => format!("did you mean `{name}`?"),
            None => "write it as in Europe/Paris or +01:00".into(),
        };
    Err(format!("unknown time zone `{zone}`; {fix}"))
}
