//! A rule's CEL condition.
//!
//! At load it is parsed, `inspect` checks its names, `mistakes` refuses what could never work, and `rewrite` puts
//! Sayso's own operators in place of those that the `cel` crate gets wrong for JSON or leaves unbounded.
//! A new variable goes in `facts`, and a new function in `ENV`.

mod arithmetic;
mod compare;
mod divisions;
mod duration;
mod extensions;
mod facts;
mod fields;
mod inspect;
mod lists;
mod marked;
mod matches;
mod meter;
mod mistakes;
mod quotient;
mod rewrite;
mod scope;
mod syntax;
#[cfg(test)]
mod tests;
mod view;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock},
};

use cel::{
    Context, Env, ExecutionError, IdedExpr, Value,
    common::{
        types::CelBool,
        value::{CowVal, Val},
    },
    context::VariableResolver,
};

pub use self::facts::Facts;
use self::{inspect::Shape, lists::Lists, marked::MarkRead, matches::Patterns};
use super::re2;
use crate::call::{Json, limits};

/// An unoptimised parser takes about 100 KiB of stack for each bracket. The large size is cheap, since only the pages
/// that are touched take memory.
pub const PARSER_STACK: usize = 64 << 20;

/// Building an `Env` costs ten times as much as evaluating a rule, so all conditions share one.
static ENV: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(extensions::add_functions(rewrite::add_functions(Env::stdlib()))));

/// What a function that CEL calls is given, and what it returns.
type Operands<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub struct Condition {
    source: String,
    expression: IdedExpr,
    patterns: Patterns,
    lists: Lists,
    /// How deeply its loops nest.
    nesting: u32,
    /// Its cost grows with the arguments' size to this power. A search of a list counts as a loop.
    pub loops: u32,
    /// The arguments that it names.
    pub arguments: Vec<String>,
    /// Whether it also uses `args` as a whole, and so may read any argument.
    sees_all: bool,
    /// The variables that it names.
    variables: Vec<&'static str>,
    pub marks: Vec<MarkRead>,
    /// What `policy lint` says of its divisions. Each is a clause whose subject is the rule.
    pub division_warnings: Vec<&'static str>,
}

impl Condition {
    /// Refuses bad syntax, unknown variables and functions, and parts that could never work.
    pub fn compile(source: &str) -> Result<Self, String> {
        Self::compile_with(source, |_| Ok(()))
    }

    /// `prepare` may change the expression once it has been checked.
    fn compile_with(source: &str, prepare: fn(&mut IdedExpr) -> Result<(), String>) -> Result<Self, String> {
        limits::TEXT.check("the condition", source.len()).map_err(|error| error.to_string())?;
        let parsed = catch_unwind(|| ENV.compile(source)).map_err(|_| "not valid CEL")?;
        let program = parsed.map_err(|errors| match errors.errors.first() {
            Some(first) => format!("not valid CEL, at column {}: {}", first.pos.1, first.msg),
            None => "not valid CEL".into(),
        })?;
        let Shape { nesting, loops, arguments, sees_all, variables } = inspect::shape(program.expression())?;
        let mut marks = Vec::new();
        marked::find_reads(program.expression(), Some(true), &mut marks)?;
        let patterns = mistakes::check(program.expression())?;
        let mut expression = program.expression().clone();
        prepare(&mut expression)?;
        let mut expression = rewrite::rewritten(&expression);
        let mut lists = Lists::default();
        lists.take_from(&mut expression);
        let division_warnings = divisions::warnings(program.expression());
        let source = source.to_owned();
        Ok(Self {
            source,
            expression,
            patterns,
            lists,
            nesting,
            loops,
            arguments,
            sees_all,
            variables,
            marks,
            division_warnings,
        })
    }

    /// What `policy lint` says of the patterns that it spells out.
    pub fn pattern_warnings(&self) -> impl Iterator<Item = &'static str> {
        self.patterns.sources().flat_map(re2::warnings)
    }

    /// As the policy spells it.
    pub fn source(&self) -> &str {
        self.source.trim()
    }

    /// The variables that it names.
    pub fn variables(&self) -> &[&'static str] {
        &self.variables
    }

    /// Its value, where it is a bare `true` or `false`.
    pub fn constant(&self) -> Option<bool> {
        self.source.trim().parse().ok()
    }

    /// The error says what went wrong, and quotes no value: it goes to the model and the audit.
    pub fn holds(&self, facts: &Facts<'_>) -> Result<bool, String> {
        let holds = self.value(facts, |value| value.downcast_ref::<CelBool>().map(|holds| **holds))?;
        holds.ok_or_else(|| "its result is not true or false".into())
    }

    fn value<T>(&self, facts: &Facts<'_>, read: impl FnOnce(&dyn Val) -> T) -> Result<T, String> {
        let widest = if self.nesting > 1 { self.widest(facts) } else { 0 };
        if widest.saturating_pow(self.nesting) > meter::MOST_TURNS {
            return Err(format!("a list of {widest} is too long for its nested loops"));
        }
        let variables = Variables { facts, patterns: &self.patterns, lists: &self.lists };
        evaluate(&self.expression, &variables, |value| read(value.as_ref())).map_err(|error| self.describe(error))
    }

    /// The length of the longest list or object that it can see.
    fn widest(&self, facts: &Facts<'_>) -> usize {
        let others = self.variables.iter().filter_map(|variable| facts.built(variable));
        others.map(widest).fold(self.widest_argument(facts.args), usize::max)
    }

    fn widest_argument(&self, args: &Json<'_>) -> usize {
        match args {
            Json::Object(members) if !self.sees_all => {
                let seen = members.iter().filter(|(key, _)| self.arguments.iter().any(|name| name == key));
                seen.map(|(_, value)| widest(value)).max().unwrap_or(0)
            }
            _ => widest(args),
        }
    }

    fn describe(&self, error: ExecutionError) -> String {
        match error {
            ExecutionError::NoSuchKey(key) if self.source.contains(key.as_str()) => {
                format!("the key `{key}` is missing")
            }
            ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_) => "a key or an index is missing".into(),
            ExecutionError::NoSuchOverload(types) => format!("a value has the wrong type ({types})"),
            ExecutionError::FunctionError { function, message } if function == OWN_ERROR => message,
            _ => "a value has the wrong type or is out of range".into(),
        }
    }
}

/// Marks the errors that Sayso words itself. The crate's may quote an argument.
const OWN_ERROR: &str = "@sayso";

/// An error that people are shown, so `clause` must quote no value.
fn failure(clause: impl ToString) -> ExecutionError {
    ExecutionError::function_error(OWN_ERROR, clause)
}

/// Runs a rewritten expression within the meter's bound, and gives its value to `read`.
fn evaluate<T>(
    expression: &IdedExpr,
    variables: &dyn VariableResolver,
    read: impl FnOnce(CowVal<'_, '_>) -> T,
) -> Result<T, ExecutionError> {
    let mut context = Context::with_env(ENV.clone());
    context.set_variable_resolver(variables);
    meter::reset();
    let outcome = catch_unwind(AssertUnwindSafe(|| Value::resolve_val(expression, &context).map(read)));
    matches::forget_paid();
    outcome.unwrap_or_else(|cause| {
        Err(match cause.is::<meter::Exhausted>() {
            true => failure("the arguments are too long for its loops, which would take over 4 million turns"),
            false => failure("a value has the wrong type or is out of range"),
        })
    })
}

struct Variables<'a> {
    facts: &'a Facts<'a>,
    patterns: &'a Patterns,
    lists: &'a Lists,
}

impl VariableResolver for Variables<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        match name {
            matches::PATTERNS => Some(CowVal::Borrowed(self.patterns)),
            _ if let Some(list) = self.lists.get(name) => Some(CowVal::Borrowed(list)),
            _ => self.facts.resolve(name),
        }
    }
}

fn widest(value: &Json<'_>) -> usize {
    match value {
        Json::Array(items) => items.iter().map(widest).fold(items.len(), usize::max),
        Json::Object(members) => members.iter().map(|(_, value)| widest(value)).fold(members.len(), usize::max),
        _ => 0,
    }
}
