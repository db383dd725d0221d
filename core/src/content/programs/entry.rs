//! What is known of one program or subcommand, as it is written. The comments are the JSON Schema's descriptions too.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::content::{Dialect, Kind};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Program")]
pub struct Entry {
    /// What it is with the listed flags and operands, unless a case says more. The default is unknown.
    pub is: Option<Kind>,
    /// A phrase for people, such as `delete {operands}`. The default is `run {command}`.
    pub effect: Option<String>,
    /// The flags that leave it as it is, with spaces between: `-v`, `-n=` with a value, `-o=write` with a value in that
    /// role, and `--color[=]` with a value that only counts when it is attached.
    pub flags: String,
    /// No flag at all can make it more than `is` and the cases say.
    pub any_flags: bool,
    /// Its flags are words after one dash, as find's are, and do not cluster.
    pub single_dash: bool,
    /// A flag that takes no value may be written `--flag=true`, in its subcommands too.
    pub flags_take_true: bool,
    /// Its flags end at the first operand, as printf's do.
    pub flags_first: bool,
    /// Its subcommands take its flags and cases too.
    pub inherit: bool,
    /// The role of each operand, such as `pattern read...`. An operand that has none makes it unknown.
    pub operands: String,
    /// With no path among its operands, it reads the working folder.
    pub reads_cwd: bool,
    /// A regular expression that a word in the role `script` must match.
    pub script: Option<String>,
    /// One that it must not match.
    pub script_unless: Option<String>,
    /// The role of its standard input, where no word has given it something to run: shell, remote_shell, sql or code.
    pub stdin: Option<String>,
    /// With one of these flags, it does not run its input.
    pub stdin_unless: String,
    /// Flags with which it only prints its help, even after operands. Subcommands do not inherit them.
    pub help: String,
    /// The shell that it runs may be a plain POSIX one, which reads some of bash's syntax as other commands.
    pub posix_shell: bool,
    /// Of words in the role `sql`.
    pub dialect: Option<Dialect>,
    /// Flags and operands that make it more than `is` says. The highest that applies wins.
    pub cases: Vec<Case>,
    /// Subcommands. A key holds one or more names with spaces between, and a name may end in `*`.
    pub commands: BTreeMap<String, Entry>,
    /// Command lines, by what they must be found to be.
    #[schemars(with = "BTreeMap<String, Vec<String>>")]
    pub examples: BTreeMap<Kind, Vec<String>>,
}

/// It applies where all the conditions that it gives hold.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "ProgramCase")]
pub struct Case {
    /// One of these flags is given, or a long one's abbreviation.
    pub flags: String,
    /// That flag's value matches this regular expression.
    pub value: Option<String>,
    /// That flag's value does not match this one.
    pub value_unless: Option<String>,
    /// Some operand matches this regular expression.
    pub operand: Option<String>,
    /// Some operand does not match this one.
    pub operand_unless: Option<String>,
    /// An operand with wildcards is matched as it is written, since no file's name can matter.
    pub as_written: bool,
    /// There is no operand.
    pub no_operands: bool,
    /// One of these flags is given too.
    pub with: String,
    /// None of these flags is given.
    pub unless: String,
    /// What the command then is, at least.
    pub is: Option<Kind>,
    /// A phrase for people, in place of the entry's.
    pub effect: Option<String>,
    /// Unlisted flags are then harmless too.
    pub any_flags: bool,
    /// The operands' roles, in place of the entry's.
    pub operands: Option<String>,
    /// With no path among its operands, it then reads the working folder.
    pub reads_cwd: bool,
}
