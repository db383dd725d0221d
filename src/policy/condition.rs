//! A rule's CEL condition.

use std::{
    borrow::Cow,
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock},
};

use cel::{
    Context, Env, ExecutionError, IdedExpr, Program, Value,
    common::{
        ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators},
        types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelTimestamp, CelUInt},
        value::{CowVal, Val},
    },
    context::VariableResolver,
};

use crate::{
    call::{Json, Level, Role, limits},
    clock::Time,
    parsed::likely_fix,
};

const VARIABLES: [&str; 7] = ["args", "tool", "level", "agent", "requester", "role", "now"];

/// Evaluation recurses once for each level, on whichever thread has the check.
const MOST_DEPTH: usize = 32;
/// Parsing takes about 100 KiB of stack for each bracket when unoptimised. Only what it touches is memory.
pub const PARSER_STACK: usize = 64 << 20;
/// `cel` cannot be stopped once it has begun, so loops that could take more turns than this never begin.
const MOST_TURNS: usize = 1 << 22;

/// Building an `Env` costs ten times what a rule does, so there is one.
static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(super::pattern::add_matches(Env::stdlib())));

pub struct Condition {
    source: String,
    program: Program,
    /// How deeply its loops nest: its cost grows with the arguments' size to this power.
    pub loops: u32,
    /// The arguments that it names.
    pub arguments: Vec<String>,
    /// It also uses `args` in some way that names none.
    sees_all: bool,
}

/// What a condition sees.
pub struct Facts<'a> {
    args: Box<dyn Val + 'a>,
    /// The length of the longest list or object in them.
    widest: usize,
    tool: &'a str,
    pub level: Level,
    agent: &'a str,
    requester: &'a str,
    role: Role,
    now: Time,
}

impl<'a> Facts<'a> {
    /// Converting arguments costs more than most rules, so only those that the `conditions` can see are.
    pub fn new<'c>(
        question: &super::Question<'a>,
        level: Level,
        role: Role,
        conditions: impl Iterator<Item = &'c Condition> + Clone,
    ) -> Self {
        let members = if let Json::Object(members) = question.args { &members[..] } else { &[] };
        let is_seen =
            |key: &str| conditions.clone().any(|one| one.sees_all || one.arguments.iter().any(|name| name == key));
        let seen = members.iter().filter(|(key, _)| is_seen(key));
        let own_width = if conditions.clone().any(|one| one.sees_all) { members.len() } else { 0 };
        let requester = question.requester.ok().flatten().map_or("", |person| person.subject.as_str());
        let (tool, agent, now) = (question.tool, question.agent, question.now);
        Self {
            args: to_cel_map(seen.clone()),
            widest: seen.map(|(_, value)| widest(value)).fold(own_width, usize::max),
            tool,
            level,
            agent,
            requester,
            role,
            now,
        }
    }
}

impl VariableResolver for Facts<'_> {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        let text = |text: &'b str| CowVal::owned(CelString::from(text));
        Some(match variable {
            "args" => CowVal::Borrowed(self.args.as_ref()),
            "tool" => text(self.tool),
            "level" => text(self.level.as_str()),
            "agent" => text(self.agent),
            "requester" => text(self.requester),
            "role" => text(self.role.as_str()),
            "now" => CowVal::owned(CelTimestamp::from(self.now.fixed_offset())),
            _ => return None,
        })
    }
}

fn widest(value: &Json<'_>) -> usize {
    match value {
        Json::Array(items) => items.iter().map(widest).fold(items.len(), usize::max),
        Json::Object(members) => members.iter().map(|(_, value)| widest(value)).fold(members.len(), usize::max),
        _ => 0,
    }
}

fn to_cel<'a>(value: &'a Json<'_>) -> Box<dyn Val + 'a> {
    match value {
        Json::Null => Box::new(CelNull),
        Json::Bool(value) => Box::new(CelBool::from(*value)),
        Json::String(text) => Box::new(CelString::from(text.as_ref())),
        Json::Number(digits) => match (digits.parse::<i64>(), digits.parse::<u64>()) {
            (Ok(int), _) => Box::new(CelInt::from(int)),
            (_, Ok(uint)) => Box::new(CelUInt::from(uint)),
            _ => Box::new(CelDouble::from(digits.parse().unwrap_or(f64::NAN))),
        },
        Json::Array(items) => Box::new(CelList::from(items.iter().map(to_cel).collect::<Vec<_>>())),
        Json::Object(members) => to_cel_map(members.iter()),
    }
}

fn to_cel_map<'a, 'j: 'a>(members: impl Iterator<Item = &'a (Cow<'j, str>, Json<'j>)>) -> Box<dyn Val + 'a> {
    let members = members.map(|(key, value)| (CelMapKey::from(key.as_ref()), to_cel(value)));
    Box::new(CelMap::from(members.collect::<HashMap<_, _>>()))
}

impl Condition {
    /// Refuses bad syntax, and unknown variables and functions.
    pub fn compile(source: &str) -> Result<Self, String> {
        limits::TEXT.check("the condition", source.len()).map_err(|error| error.to_string())?;
        let parsed = catch_unwind(|| ENV.compile(source)).map_err(|_| "not valid CEL")?;
        let program = parsed.map_err(|errors| match errors.errors.first() {
            Some(first) => format!("not valid CEL, at column {}: {}", first.pos.1, first.msg),
            None => "not valid CEL".into(),
        })?;
        let mut scope = Scope { names: VARIABLES.to_vec(), arguments: Vec::new(), uses_of_args: 0 };
        let loops = inspect(program.expression(), &mut scope, 0)?;
        let (sees_all, arguments) = (scope.uses_of_args > scope.arguments.len(), scope.arguments);
        Ok(Self { source: source.to_owned(), program, loops, arguments, sees_all })
    }

    /// Its value, where it is a bare `true` or `false`.
    pub fn constant(&self) -> Option<bool> {
        self.source.trim().parse().ok()
    }

    /// The error says what went wrong, and quotes no value: it goes to the model and the audit.
    pub fn holds(&self, facts: &Facts<'_>) -> Result<bool, String> {
        if facts.widest.saturating_pow(self.loops) > MOST_TURNS {
            return Err(format!("a list of {} is too long for its nested loops", facts.widest));
        }
        let mut context = Context::with_env(ENV.clone());
        context.set_variable_resolver(facts);
        match catch_unwind(AssertUnwindSafe(|| self.program.execute(&context))) {
            Ok(Ok(Value::Bool(holds))) => Ok(holds),
            Ok(Ok(_)) => Err("its result is not true or false".into()),
            Ok(Err(ExecutionError::NoSuchKey(key))) if self.source.contains(key.as_str()) => {
                Err(format!("the key `{key}` is missing"))
            }
            Ok(Err(ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_))) => {
                Err("a key or an index is missing".into())
            }
            Ok(Err(ExecutionError::NoSuchOverload(types))) => Err(format!("a value has the wrong type ({types})")),
            Ok(Err(_)) | Err(_) => Err("a value has the wrong type or is out of range".into()),
        }
    }
}

struct Scope<'a> {
    names: Vec<&'a str>,
    arguments: Vec<String>,
    uses_of_args: usize,
}

/// `x`, for `args.x`, `args["x"]` or `"x" in args`.
fn argument(expression: &Expr) -> Option<String> {
    let is_args = |part: &IdedExpr| matches!(&part.expr, Expr::Ident(name) if name == "args");
    let (container, key) = match expression {
        Expr::Select(select) => return is_args(&select.operand).then(|| select.field.clone()),
        Expr::Call(call) => match (call.func_name.as_str(), &call.args[..]) {
            (operators::INDEX, [container, key]) | (operators::IN, [key, container]) => (container, key),
            _ => return None,
        },
        _ => return None,
    };
    match &key.expr {
        Expr::Literal(LiteralValue::String(key)) if is_args(container) => Some(key.inner().to_owned()),
        _ => None,
    }
}

/// Checks every name in `expression`, and returns how deeply its loops nest.
fn inspect<'a>(expression: &'a IdedExpr, scope: &mut Scope<'a>, depth: usize) -> Result<u32, String> {
    if depth == MOST_DEPTH {
        return Err(format!("the condition is over the limit of {MOST_DEPTH} levels deep; split it into rules"));
    }
    let depth = depth + 1;
    scope.arguments.extend(argument(&expression.expr));
    scope.uses_of_args += usize::from(matches!(&expression.expr, Expr::Ident(name) if name == "args"));
    let parts: Vec<&IdedExpr> = match &expression.expr {
        Expr::Literal(_) => Vec::new(),
        Expr::Ident(name) if scope.names.contains(&name.as_str()) || ENV.types().find_type(name).is_some() => {
            Vec::new()
        }
        Expr::Ident(name) => return Err(format!("unknown variable `{name}`; {}", likely_fix(name, &VARIABLES))),
        Expr::Select(select) => vec![&select.operand],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => map.entries.iter().flat_map(|entry| entry_parts(&entry.expr)).collect(),
        Expr::Call(call) if has_bad_pattern(call) => {
            return Err("the pattern of `matches` is no regular expression".into());
        }
        Expr::Call(call) if is_known(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::Call(call) => return Err(format!("unknown function `{}`; use CEL's standard ones", call.func_name)),
        Expr::Comprehension(each) => {
            let outside = deepest(vec![&each.iter_range, &each.accu_init], scope, depth)?;
            let outer_names = scope.names.len();
            scope.names.extend([&each.iter_var, &each.accu_var].into_iter().chain(&each.iter_var2).map(String::as_str));
            let inside = deepest(vec![&each.loop_cond, &each.loop_step, &each.result], scope, depth)?;
            scope.names.truncate(outer_names);
            return Ok(outside.max(inside + 1));
        }
        Expr::Struct(_) | Expr::Unspecified => return Err("a condition cannot build a message".into()),
    };
    deepest(parts, scope, depth)
}

fn deepest<'a>(parts: Vec<&'a IdedExpr>, scope: &mut Scope<'a>, depth: usize) -> Result<u32, String> {
    parts.into_iter().try_fold(0, |most, part| Ok(most.max(inspect(part, scope, depth)?)))
}

fn entry_parts(entry: &EntryExpr) -> Vec<&IdedExpr> {
    match entry {
        EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
        EntryExpr::StructField(field) => vec![&field.value],
    }
}

fn has_bad_pattern(call: &CallExpr) -> bool {
    let last = call.args.last().filter(|_| call.func_name == "matches").map(|last| &last.expr);
    matches!(last, Some(Expr::Literal(LiteralValue::String(pattern))) if regex::Regex::new(pattern.inner()).is_err())
}

/// `cel` lists no functions, so this calls the function on nulls and sees whether it is found.
fn is_known(call: &CallExpr) -> bool {
    let null = || IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Null) };
    let probe = CallExpr {
        func_name: call.func_name.clone(),
        target: call.target.as_ref().map(|_| Box::new(null())),
        args: call.args.iter().map(|_| null()).collect(),
    };
    let outcome = Context::with_env(ENV.clone()).resolve(&IdedExpr { id: 0, expr: Expr::Call(probe) });
    !matches!(outcome, Err(ExecutionError::UndeclaredReference(_)))
}
