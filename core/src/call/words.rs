//! Levels, roles and autonomy. Each is ordered from the least to the most.

/// Defines an ordered enum that files spell with fixed words, in any letter case.
macro_rules! fixed_words {
    ($(#[$meta:meta])* $name:ident { $($variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub const WORDS: &[&str] = &[$($word),+];

            /// In any letter case.
            pub fn from_word(word: &str) -> Option<Self> {
                $(if word.trim().eq_ignore_ascii_case($word) { return Some(Self::$variant) })+
                None
            }

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"enum": [$($word),+]})
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::text::from_text(deserializer, "a word", |word| {
                    let fix = || $crate::text::likely_fix(word, $name::WORDS);
                    Self::from_word(word).ok_or_else(|| format!("unknown value `{word}`; {}", fix()))
                })
            }
        }
    };
}
pub(crate) use fixed_words;

fixed_words! {
    /// What a tool does.
    Level { Read = "read", Confirm = "confirm", Destructive = "destructive" }
}

fixed_words! {
    /// Each role includes the ones before it.
    Role { None = "none", Viewer = "viewer", Operator = "operator", Admin = "admin" }
}

fixed_words! {
    /// What the agent may do at all, whoever asks.
    Autonomy { L2 = "L2", L3 = "L3", L4 = "L4" }
}

impl Level {
    /// From an MCP tool's `readOnlyHint` and `destructiveHint`. With neither, MCP's default is destructive.
    pub fn from_hints(read_only: Option<bool>, destructive: Option<bool>) -> Self {
        match (read_only, destructive) {
            (Some(true), _) => Self::Read,
            (_, Some(false)) => Self::Confirm,
            _ => Self::Destructive,
        }
    }

    /// The role that this level needs, unless a tool says otherwise.
    pub fn role(self) -> Role {
        match self {
            Self::Read => Role::Viewer,
            Self::Confirm => Role::Operator,
            Self::Destructive => Role::Admin,
        }
    }

    /// The autonomy that this level needs, unless a tool says otherwise.
    pub fn autonomy(self) -> Autonomy {
        match self {
            Self::Read => Autonomy::L2,
            Self::Confirm => Autonomy::L3,
            Self::Destructive => Autonomy::L4,
        }
    }
}
