//! The variables of a condition.

use std::sync::{LazyLock, OnceLock};

use cel::{
    common::{
        types::{CelString, CelTimestamp},
        value::CowVal,
    },
    context::VariableResolver,
};

use super::{
    marked::{MARKS, MarksView},
    view,
};
use crate::{
    call::{Json, Labels, Level, Person, Role},
    content::{Command, Content},
    policy::{Marks, Question, Roles},
    time::Time,
};

pub const VARIABLES: [&str; 11] =
    ["args", "tool", "level", "agent", "requester", "role", "now", "call", "labels", "groups", "agent_path"];

pub const CALL_FIELDS: [&str; 9] =
    ["commands", "reads", "searches", "writes", "hosts", "tables", "effects", "opaque", "credential"];
pub const COMMAND_FIELDS: [&str; 2] = ["program", "args"];

/// The variables whose type is the same for every call, so that `Facts::sample` shows it.
pub const OF_FIXED_TYPE: [&str; 6] = ["tool", "level", "agent", "requester", "role", "now"];

/// What a condition sees.
pub struct Facts<'a> {
    pub(super) args: &'a Json<'a>,
    tool: &'a str,
    pub level: Level,
    pub agent: &'a str,
    pub requester: &'a str,
    role: Role,
    now: Time,
    call: Lazy<'a, Content>,
    labels: Lazy<'a, Labels>,
    groups: Lazy<'a, Roles>,
    person: Option<&'a Person>,
    agent_path: Lazy<'a, [String]>,
    marks: &'a Marks,
}

impl<'a> Facts<'a> {
    /// Stands for any call while a condition is checked at load.
    pub(super) fn sample() -> Self {
        static NOTHING: Content = Content::EMPTY;
        static NO_LABELS: Labels = Labels::new();
        static NO_ROLES: LazyLock<Roles> = LazyLock::new(Roles::nobody);
        static NO_MARKS: LazyLock<Marks> = LazyLock::new(|| Marks::as_seen(Vec::new()));
        Self {
            args: &Json::Null,
            tool: "",
            level: Level::Read,
            agent: "",
            requester: "",
            role: Role::None,
            now: Time::UNIX_EPOCH,
            call: Lazy::new(&NOTHING),
            labels: Lazy::new(&NO_LABELS),
            groups: Lazy::new(&NO_ROLES),
            person: None,
            agent_path: Lazy::new(&[]),
            marks: &NO_MARKS,
        }
    }

    pub fn new(question: &Question<'a>, content: &'a Content, level: Level, role: Role, roles: &'a Roles) -> Self {
        let requester = question.requester.ok().flatten();
        Self {
            args: question.args,
            tool: question.tool,
            level,
            agent: question.agent,
            requester: requester.map_or("", |person| person.subject.as_str()),
            role,
            now: question.now,
            call: Lazy::new(content),
            labels: Lazy::new(question.labels),
            groups: Lazy::new(roles),
            person: requester,
            agent_path: Lazy::new(question.agent_path),
            marks: question.marks,
        }
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.source.get(name).map(String::as_str)
    }

    /// The value of a variable that is a list or a map, other than `args`.
    pub(super) fn built(&self, variable: &str) -> Option<&Json<'static>> {
        Some(match variable {
            "call" => self.call.get(call),
            "labels" => self.labels.get(|labels| object(labels.iter().map(|(key, value)| (&key[..], text(value))))),
            "groups" => self.groups.get(|roles| {
                let groups = self.person.into_iter().flat_map(|person| roles.groups_of(person));
                Json::Array(groups.map(|group| text(group.as_str())).collect())
            }),
            "agent_path" => self.agent_path.get(texts),
            _ => return None,
        })
    }
}

impl VariableResolver for Facts<'_> {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        let text = |text: &'b str| CowVal::owned(CelString::from(text));
        Some(match variable {
            "args" => CowVal::Owned(view::of(self.args)),
            "tool" => text(self.tool),
            "level" => text(self.level.as_str()),
            "agent" => text(self.agent),
            "requester" => text(self.requester),
            "role" => text(self.role.as_str()),
            "now" => CowVal::owned(CelTimestamp::from(self.now.fixed_offset())),
            MARKS => CowVal::owned(MarksView(self.marks)),
            other => CowVal::Owned(view::of(self.built(other)?)),
        })
    }
}

/// A value that is built when a condition first asks for it, and then serves every turn and every rule.
struct Lazy<'a, T: ?Sized> {
    source: &'a T,
    value: OnceLock<Json<'static>>,
}

impl<'a, T: ?Sized> Lazy<'a, T> {
    fn new(source: &'a T) -> Self {
        Self { source, value: OnceLock::new() }
    }

    fn get(&self, build: impl FnOnce(&'a T) -> Json<'static>) -> &Json<'static> {
        self.value.get_or_init(|| build(self.source))
    }
}

fn call(content: &Content) -> Json<'static> {
    let command = |command: &Command| object([("program", text(&command.program)), ("args", texts(&command.args))]);
    object([
        ("commands", Json::Array(content.commands.iter().map(command).collect())),
        ("reads", texts(&content.reads)),
        ("searches", texts(&content.searches)),
        ("writes", texts(&content.writes)),
        ("hosts", texts(&content.hosts)),
        ("tables", texts(&content.tables)),
        ("effects", texts(content.effects.keys())),
        ("opaque", Json::Bool(content.opaque)),
        ("credential", Json::Bool(content.credential)),
    ])
}

fn text(text: &str) -> Json<'static> {
    Json::String(text.to_owned().into())
}

fn texts<'a>(items: impl IntoIterator<Item = &'a String>) -> Json<'static> {
    Json::Array(items.into_iter().map(|item| text(item)).collect())
}

/// A view finds a key by its UTF-16 order, which is that of canonical JSON.
fn object<'a>(members: impl IntoIterator<Item = (&'a str, Json<'static>)>) -> Json<'static> {
    let mut members: Vec<_> = members.into_iter().collect();
    members.sort_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
    Json::Object(members.into_iter().map(|(key, value)| (key.to_owned().into(), value)).collect())
}
