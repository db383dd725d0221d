//! Which variables a command may set unasked, and which amount to running the project's code.

use super::{Judge, words::Word};
use crate::content::Kind;

/// Variables that change only how output looks, or how much of it there is.
const COSMETIC: [&str; 18] = [
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_NUMERIC",
    "LC_TIME",
    "TZ",
    "NO_COLOR",
    "FORCE_COLOR",
    "COLUMNS",
    "LINES",
    "CARGO_TERM_COLOR",
    "RUST_BACKTRACE",
    "PYTHONUNBUFFERED",
    "PYTHONIOENCODING",
    "PYTHONFAULTHANDLER",
    "PYTHONDONTWRITEBYTECODE",
];
/// Variables that list the folders from which an interpreter loads modules, each with that interpreter.
const MODULE_PATHS: [(&str, &str); 4] =
    [("PYTHONPATH", "python"), ("NODE_PATH", "node"), ("RUBYLIB", "ruby"), ("PERL5LIB", "perl")];

impl Judge<'_> {
    /// Programs do not see such a variable unless it is exported already, and by custom those are in upper case.
    pub(super) fn set_shell_variable(&mut self, name: &str, value: Option<&Word>) {
        let is_lower_case = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        let is_exported_by_some =
            name.contains("proxy") || name.starts_with("npm_") || matches!(name, "path" | "cdpath");
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            self.content.note_opaque("it sets something other than a plain variable");
        } else if !is_lower_case || is_exported_by_some {
            self.set(name, value);
        }
    }

    pub(super) fn set_environment_variable(&mut self, name: &str, value: &Word) {
        // A path in one of these could name a locale or a time zone that the agent wrote.
        let is_plain = |value: &str| !value.contains("..") && !value.starts_with(['/', ':', '.', '~']);
        let ends_paging = matches!(name, "PAGER" | "GIT_PAGER") && matches!(value.exact(), Some("cat" | ""));
        if !(ends_paging || (COSMETIC.contains(&name) && value.exact().is_some_and(is_plain))) {
            self.set(name, Some(value));
        }
    }

    /// Pointing an interpreter at the project's modules is no read, since a read such as `aws s3 ls` would then load
    /// them. It is no more than running that interpreter either, and so has the same phrase.
    fn set(&mut self, name: &str, value: Option<&Word>) {
        match MODULE_PATHS.iter().find(|(variable, _)| *variable == name) {
            Some((_, interpreter)) if value.is_some_and(|value| self.adds_only_project_folders(name, value)) => {
                self.content.note(Kind::Unknown, format!("run {interpreter}"));
            }
            _ => self.note_variable(name, value),
        }
    }

    fn adds_only_project_folders(&self, name: &str, value: &Word) -> bool {
        let is_its_earlier_value = |part: &str| part == format!("${name}") || part == format!("${{{name}}}");
        value.text.split(':').filter(|part| !is_its_earlier_value(part)).all(|part| {
            let below = ["$PWD", "${PWD}", "$(pwd)"].iter().find_map(|here| part.strip_prefix(here));
            let folder = match below {
                Some(rest) if rest.is_empty() || rest.starts_with('/') => format!(".{rest}"),
                _ => part.to_owned(),
            };
            !folder.contains(['$', '`', '{', '*', '?', '[']) && self.is_in_project(&folder)
        })
    }
}
