//! A mistake in a policy or a manifest: the file, the line, the key and the likely fix.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde_saphyr::{Error as YamlError, ExternalMessageSource, Location, granit_parser::ErrorKind};

use crate::text::likely_fix;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyError {
    pub file: PathBuf,
    pub mistake: Mistake,
}

/// A mistake in some file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    /// Lines count from 1, and zero means that the whole file is at fault.
    pub line: u64,
    /// The path of the key at fault, such as `rules[0].effect`. It may be empty.
    pub key: String,
    pub problem: String,
}

impl Mistake {
    pub fn at(place: Location, key: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { line: place.line(), key: key.into(), problem: problem.into() }
    }

    pub fn whole(problem: impl ToString) -> Self {
        Self { line: 0, key: String::new(), problem: problem.to_string() }
    }

    pub fn in_file(self, file: &Path) -> PolicyError {
        PolicyError { file: file.to_owned(), mistake: self }
    }

    pub(super) fn from_yaml(error: &YamlError, key: String) -> Self {
        let problem = match error.original_error() {
            YamlError::SerdeUnknownField { field, expected, .. } => {
                format!("unknown key `{field}`; {}", likely_fix(field, expected))
            }
            YamlError::SerdeMissingField { field: "version", .. } => "add the line `version: 1`".into(),
            YamlError::SerdeMissingField { field, .. } => format!("add the missing key `{field}`"),
            YamlError::DuplicateMappingKey { key, .. } => {
                format!("the key `{}` is repeated; keep one", key.as_deref().unwrap_or_default())
            }
            YamlError::Unexpected { expected: "sequence start", .. } => "expected a list, such as [a, b]".into(),
            YamlError::Unexpected { expected: "mapping start", .. } => {
                "expected keys, as in {key: value}, with a plain space after each colon".into()
            }
            YamlError::InvalidScalar { ty: "u32" | "u64", .. } => "expected a whole number, zero or more".into(),
            YamlError::MultipleDocuments { .. } => "the file must be one YAML document; remove the second `---`".into(),
            YamlError::Budget { .. } | YamlError::AliasReplayLimitExceeded { .. } => {
                "the file is over the limit of 250,000 values or 64 levels, with its aliases expanded".into()
            }
            error if is_about_an_alias(error) => {
                r#"a value that begins with `*` or `&` is special to YAML; quote the pattern, as in ["*"] or ["*_pods"]"#.into()
            }
            YamlError::Message { msg, .. } => msg.clone(),
            other => other.render_with_formatter(&serde_saphyr::UserMessageFormatter),
        };
        Self { line: error.location().map_or(0, |place| place.line()), key, problem }
    }
}

/// Whether a value begins with `*`, and no anchor of that name comes before it.
fn is_about_an_alias(error: &YamlError) -> bool {
    match error {
        YamlError::UnknownAnchor { .. } => true,
        YamlError::ExternalMessage { source, .. } => {
            matches!(&**source, ExternalMessageSource::Parser(scan) if *scan.kind() == ErrorKind::MissingAnchorOrAliasName)
        }
        _ => false,
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Mistake { line, key, problem } = &self.mistake;
        write!(f, "{}", self.file.display())?;
        if *line > 0 {
            write!(f, ":{line}")?;
        }
        if !key.is_empty() {
            write!(f, ": {key:.200}")?;
        }
        // A problem may quote the file, and this text goes into the status and the audit.
        write!(f, ": {problem:.2000}")
    }
}

impl std::error::Error for PolicyError {}

/// The key at which deserialising stopped, or nothing at the top level.
pub(super) fn key_of(path: &serde_path_to_error::Path) -> String {
    // `Spanned` adds a step of its own, which is not in the file.
    let key = path.to_string().replace(".value", "");
    key.trim_end_matches(['.', '?']).to_owned()
}
