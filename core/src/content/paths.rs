//! Where a path leads, as far as its text and the call's labels say. No file is looked at.

pub(super) use super::PathAccess as Access;
use super::{Content, Kind, PathUse, environments, phrases::quoted, process_links};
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
        let shows_an_environment = access.only_reads() && self.may_show_an_environment(access, cwd, written);
        if !shows_an_environment {
            self.note_process_link(content, cwd, written);
        }
        // Linux opens the file behind /dev/stdin anew, and will do so for writing too.
        let is_a_sink = SINKS.contains(&path.as_str()) || (access.only_reads() && path == "/dev/stdin");
        let is_a_sink = is_a_sink && !text.contains("..");
        // A `..` can leave little of a long working folder, which takes time to follow all the same.
        let size = path.len().max(cwd.map_or(0, str::len));
        if (access != Access::Delete && is_a_sink) || !content.has_room(size) {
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
        let project = quoted(self.project.as_deref().unwrap_or_default());
        let shown = quoted(&path);
        let editable = inside
            .filter(|rest| !rest.split('/').any(|part| part.eq_ignore_ascii_case(".git")))
            .filter(|rest| access != Access::Write || !may_make_a_repository(rest));
        match access {
            _ if shows_an_environment => {
                content.note(Kind::Credential, "show a process's environment".into());
            }
            // With no project, nothing is known to be outside it.
            Access::Read | Access::Search | Access::SearchAll if inside.is_some() || self.project.is_none() => {}
            Access::Read | Access::Search | Access::SearchAll => content.note(Kind::Read, format!("read {shown}")),
            Access::Write if editable.is_some() => content.note(Kind::Confirm, format!("edit files in {project}")),
            Access::Write if is_a_disk(&path) => content.note(Kind::Destructive, format!("overwrite {shown}")),
            Access::Write => content.note(Kind::Unknown, format!("write {shown}")),
            Access::Delete if editable.is_some_and(is_a_part) => {
                content.note(Kind::Confirm, format!("delete files in {project}"));
            }
            Access::Delete => content.note(Kind::Destructive, format!("delete {shown}")),
        }
        if !access.only_reads() && editable.is_none() && !matches!(written, Written::Exact(_)) {
            content.note_vagueness();
        }
        if access.searches() {
            content.searches.insert(path.clone());
        }
        if access.only_reads() { &mut content.reads } else { &mut content.writes }.insert(path);
        self.list(content, access, cwd, written);
    }

    /// Lists the path for a host to resolve, once for each way in which its braces spell it.
    pub fn list(&self, content: &mut Content, access: Access, cwd: Option<&str>, written: Written<'_>) {
        let is_pattern = !matches!(written, Written::Exact(_));
        let mut add = |text: &str| {
            let path = self.joined(cwd, text);
            if path.starts_with('/') && content.has_room(path.len()) {
                content.paths.push(PathUse { path, access, is_pattern });
            }
        };
        let pattern = match written {
            Written::Exact(text) => return add(text),
            Written::Pattern(text) => text.to_owned(),
            Written::Variable(text) => match text.strip_prefix("$PWD/").or(text.strip_prefix("${PWD}/")) {
                Some(rest) if !rest.contains(['$', '`']) => format!("./{rest}"),
                _ => return,
            },
        };
        // With too many spellings to list, the call is no read, and no plain edit either.
        environments::any_spelling(&pattern, |spelling| {
            add(spelling);
            false
        });
    }

    /// After the folder that it starts from, with any `..` left in.
    fn joined(&self, cwd: Option<&str>, text: &str) -> String {
        let (start, rest) = match text.strip_prefix('~') {
            Some(rest) => (self.home.as_deref(), rest),
            None => (cwd.filter(|_| !text.starts_with('/')), text),
        };
        start.map_or_else(|| text.to_owned(), |start| format!("{start}/{rest}"))
    }

    pub fn note_process_link(&self, content: &mut Content, cwd: Option<&str>, written: Written<'_>) {
        if self.may_spell(cwd, written, process_links::are_passed) {
            content.note_opaque("a path leads through a process's folder or its open files");
        }
    }

    fn may_show_an_environment(&self, access: Access, cwd: Option<&str>, written: Written<'_>) -> bool {
        self.may_spell(cwd, written, |path| environments::is_reached(path, access.searches()))
    }

    fn may_spell(&self, cwd: Option<&str>, written: Written<'_>, test: impl Fn(&str) -> bool) -> bool {
        let test = |text: &str| test(&self.joined(cwd, text));
        match written {
            Written::Pattern(text) => environments::any_spelling(text, test),
            Written::Exact(text) | Written::Variable(text) => test(text),
        }
    }

    /// Whether a working folder is the project itself, or where the call starts if no label names a folder.
    pub fn is_the_top(&self, folder: Option<&str>) -> bool {
        folder == self.project.as_deref() || (folder.is_none() && self.cwd.is_none())
    }

    /// Whether a working folder is in the project. With no project, only the one in which the call starts is.
    pub fn is_local(&self, folder: &str) -> bool {
        match self.project {
            Some(_) => self.within_project(folder).is_some(),
            None => self.cwd.as_deref() == Some(folder),
        }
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

/// Git runs what a repository's settings name, and takes any folder that has a `HEAD` for a repository.
fn may_make_a_repository(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case("HEAD"))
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
