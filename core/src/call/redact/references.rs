//! Text that follows a secret's name and is no secret itself, because it stands for one or fetches one.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::shapes::compile;

/// A variable, a template or a blank. Bare braces count only around a secret's name, as in Python's f-strings.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?x) ^(?: \$\( | \$?\{\{ | \[REDACTED\]
        | (?: \$[A-Z_][A-Z0-9_]* | \$\{[\w.]+\} | \{(?i:[a-z_.]*(?:password|token|secret|key))\}
            | <[\w\ -]+> | %s | \*+ | \.\.\.
            | (?i:true|false|null|none|nil|undefined|str|string|bool) ) (?:$|[\s,;)}"'&\\]) )"#,
    )
});

/// An expression or a type in a program. A bracket must go on as a call or a lookup does, since a password may hold one.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?x) ^(?: (?:self|this|os|var|process\.env)\.[A-Za-z_]
        | (?: [A-Za-z_]+(?:\.[A-Za-z_]+)+[(\[] | [a-z]+_[a-z_]+\( ) (?: $ | [\s{] | [\w.*&]{0,64}[)\]"',=(\[] | [a-z_]+\ )
        | [A-Za-z_]+\( (?: ["'] | \)(?:$|[\s,;.)]) )
        | (?:await|new)\ [A-Za-z_][\w.]{0,64}(?:[(<;]|$)
        | (?: bytes|int|number|boolean|any|Any|SecretStr|SecretString|Token ) (?:$|[\r\n,;)]|\ \|) )"#,
    )
});

pub fn is_placeholder(value: &str) -> bool {
    PLACEHOLDER.is_match(value.as_bytes())
}

pub fn is_reference(value: &str) -> bool {
    is_placeholder(value) || CODE.is_match(value.as_bytes())
}
