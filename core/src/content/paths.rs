//! Where a path leads, as far as its text and the call's labels say. No file is looked at.

use super::{Content, Kind};
use crate::call::Labels;

/// Linux opens no longer path.
const LONGEST: usize = 4096;
/// Writing to these changes nothing.
const SINKS: [&str; 5] = ["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"];

/// The folders that the labels name, each absolute and resolved.
#[derive(Clone, Default)]
pub struct Folders {
    pub cwd: Option<String>,
    project: Option<String>,
    home: Option<String>,
}

/// What is done to a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Delete,
}

/// A path as it stands in a call.
#[derive(Clone, Copy)]
pub enum Written<'a> {
    Exact(&'a str),
    /// With wildcards or braces.
    Pattern(&'a str),
    /// Only run time can fill it in.
    Variable(&'a str),
}

impl Folders {
    pub fn new(labels: &Labels) -> Self {
        let folder = |name| labels.get(name).filter(|path| path.starts_with('/')).map(|path| normalised(path));
        Self { cwd: folder("cwd"), project: folder("project"), home: folder("home") }
    }

    /// Absolute where `cwd` and the labels allow, with `.` and `..` resolved.
    pub fn resolve(&self, cwd: Option<&str>, path: &str) -> String {
        match (path.strip_prefix('~'), &self.home, cwd) {
            (Some(rest), Some(home), _) if rest.is_empty() || rest.starts_with('/') => {
                normalised(&format!("{home}/{rest}"))
            }
            // Resolving `..` would take away the part that says whose folder it is.
            (Some(_), ..) => path.to_owned(),
            (None, _, Some(cwd)) if !path.starts_with('/') => normalised(&format!("{cwd}/{path}")),
            (None, ..) => normalised(path),
        }
    }

    /// Notes a path in the findings. Writing or deleting has a kind of its own, by where the path lies.
    pub fn note(&self, content: &mut Content, access: Access, cwd: Option<&str>, written: Written<'_>) {
        let (Written::Exact(text) | Written::Pattern(text) | Written::Variable(text)) = written;
        if content.is_full() {
            return;
        }
        if [Some(text), cwd, self.home.as_deref()].into_iter().flatten().any(|part| part.len() > LONGEST) {
            return content.note_opaque("a path is over 4096 bytes long");
        }
        let path = if let Written::Variable(_) = written { text.to_owned() } else { self.resolve(cwd, text) };
        // Linux opens the file behind /dev/stdin anew, and will do so for writing too.
        let is_a_sink = SINKS.contains(&path.as_str()) || (access == Access::Read && path == "/dev/stdin");
        if (access != Access::Delete && is_a_sink) || !content.has_room(path.len()) {
            return;
        }
        // A wildcard or a brace can spell `..`, or the name of a folder whose files run later.
        let is_known = match written {
            Written::Exact(_) => true,
            Written::Pattern(text) => {
                !text.contains('{') && !text.split('/').any(|part| part.starts_with('.') && part != ".")
            }
            Written::Variable(_) => false,
        };
        let inside = self.within_project(&path).filter(|_| is_known);
        let project = self.project.as_deref().unwrap_or_default();
        let editable = inside.filter(|rest| !rest.split('/').any(|part| part.eq_ignore_ascii_case(".git")));
        match access {
            Access::Read if may_be_an_environment(&path) => {
                content.note(Kind::Credential, "show a process's environment".into());
            }
            // With no project, nothing is known to be outside it.
            Access::Read if inside.is_some() || self.project.is_none() => {}
            Access::Read => content.note(Kind::Read, format!("read {path}")),
            Access::Write if editable.is_some() => content.note(Kind::Confirm, format!("edit files in {project}")),
            Access::Write if is_a_disk(&path) => content.note(Kind::Destructive, format!("overwrite {path}")),
            Access::Write => content.note(Kind::Unknown, format!("write {path}")),
            Access::Delete if editable.is_some_and(is_a_part) => {
                content.note(Kind::Confirm, format!("delete files in {project}"));
            }
            Access::Delete => content.note(Kind::Destructive, format!("delete {path}")),
        }
        if access == Access::Read { &mut content.reads } else { &mut content.writes }.insert(path);
    }

    /// The rest of a path that is the project or lies in it.
    fn within_project<'a>(&self, path: &'a str) -> Option<&'a str> {
        let rest = path.strip_prefix(self.project.as_deref()?.trim_end_matches('/'))?;
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }
}

/// Whether a path within the project is less than the whole, as `build` and `*.pyc` are, and `*` is not.
fn is_a_part(rest: &str) -> bool {
    let top = rest.split('/').next().unwrap_or_default();
    !top.contains('[') && top.contains(|c| !matches!(c, '*' | '?' | '.'))
}

/// Also a process's folder, which a recursive search would enter.
fn may_be_an_environment(path: &str) -> bool {
    let is_vague = |part: &str| part.contains(['*', '?', '[', '{', '$']);
    let is_a_process = |part: &str| part.ends_with("self") || part.bytes().all(|byte| byte.is_ascii_digit());
    let within_proc = path.strip_prefix("/proc/").map(|rest| rest.rsplit('/').next().unwrap_or_default());
    path == "/proc"
        || path.ends_with("/environ")
        || within_proc.is_some_and(|last| is_vague(last) || is_a_process(last))
}

fn is_a_disk(path: &str) -> bool {
    let device = path.strip_prefix("/dev/").unwrap_or_default();
    ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/", "md", "dm-"]
        .iter()
        .any(|prefix| device.starts_with(prefix))
}

fn normalised(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if is_absolute => {}
            _ => parts.push(part),
        }
    }
    match parts.join("/") {
        joined if is_absolute => format!("/{joined}"),
        joined if joined.is_empty() => ".".into(),
        joined => joined,
    }
}
