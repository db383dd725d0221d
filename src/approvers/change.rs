//! Turns a person's new values, such as `--set NAME=VALUE`, into a JSON merge patch to a held call's arguments.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use sayso_core::{
    call::{Json, limits},
    text::closest,
};

/// A setting that does not fit the call.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadSetting(String);

/// One argument's new value.
#[derive(Clone)]
pub struct Setting {
    name: String,
    value: String,
    /// It was written `NAME:=JSON`, and so may add an argument or change its type.
    is_json: bool,
}

/// What the settings come to. All values are canonical JSON, and not yet escaped.
pub struct Change {
    pub patch_json: String,
    /// The arguments as the sidecar will make them.
    pub args_json: String,
    pub edits: Vec<Edit>,
}

/// One argument before and after. It is `None` where the call lacks it.
pub struct Edit {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Setting {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        const USAGE: &str = "expected NAME=VALUE or NAME:=JSON, such as replicas=3";
        let (written, value) = text.split_once('=').ok_or(USAGE)?;
        let name = written.strip_suffix(':').unwrap_or(written);
        let is_json = name != written;
        if name.is_empty() {
            return Err(USAGE);
        }
        if is_json && with_json(value, |_| ()).is_none() {
            return Err("what follows := must be JSON, in which a string has double quotes");
        }
        Ok(Self { name: name.to_owned(), value: value.to_owned(), is_json })
    }

    /// Returns `None` unless `json` is one JSON value.
    pub fn json(name: &str, json: &str) -> Option<Self> {
        with_json(json, |_| Self { name: name.to_owned(), value: json.to_owned(), is_json: true })
    }

    /// Returns the keys that lead to the argument. A key that exists wins over reading its dots as steps.
    fn path<'a>(&'a self, args: &Json<'_>) -> Result<Vec<&'a str>, BadSetting> {
        let name = self.name.as_str();
        let mut path = Vec::new();
        let mut rest = name;
        let mut parent = args;
        loop {
            let walked = &name[..name.len() - rest.len()];
            let Json::Object(members) = parent else {
                let whole = walked.strip_suffix('.').unwrap_or(walked);
                return Err(BadSetting(format!("`{whole}` is not an object, so set it whole")));
            };
            let begins_the_rest =
                |key: &str| rest.strip_prefix(key).is_some_and(|end| end.is_empty() || end.starts_with('.'));
            match members.iter().filter(|(key, _)| begins_the_rest(key)).max_by_key(|(key, _)| key.len()) {
                Some((key, _)) if key.len() == rest.len() => return Ok([path, vec![rest]].concat()),
                Some((key, child)) => {
                    path.push(&rest[..key.len()]);
                    rest = &rest[key.len() + 1..];
                    parent = child;
                }
                None if !self.is_json => {
                    let keys: Vec<_> = members.iter().map(|(key, _)| key.as_ref()).collect();
                    return Err(unknown(walked, rest, &keys));
                }
                None => {
                    path.extend(rest.split('.'));
                    if path.len() > limits::ARGS_DEPTH {
                        return Err(BadSetting(format!("a name has at most {} parts", limits::ARGS_DEPTH)));
                    }
                    return Ok(path);
                }
            }
        }
    }

    /// Returns the patch that puts the value in the place of `old`.
    fn patch(&self, old: Option<&Json<'_>>) -> String {
        let is_quoted = self.value.starts_with('"') && self.value.ends_with('"');
        let stays_text = matches!(old, Some(Json::String(_))) && !self.is_json && !is_quoted;
        let json = if stays_text { None } else { with_json(&self.value, |new| replacing(old, new)) };
        json.unwrap_or_else(|| string(&self.value))
    }
}

impl Change {
    pub fn new(args_json: &str, settings: &[Setting]) -> Result<Self> {
        let old = Json::parse_args(args_json).context("cannot read the held call's arguments")?;
        let mut paths: Vec<Vec<&str>> = Vec::new();
        for setting in settings {
            let path = setting.path(&old)?;
            if paths.iter().any(|other| other.starts_with(&path) || path.starts_with(other)) {
                return Err(BadSetting(format!("`{}` overlaps with an earlier --set", setting.name)).into());
            }
            paths.push(path);
        }
        let patches = settings.iter().zip(&paths).map(|(setting, path)| (&path[..], setting.patch(at(&old, path))));
        let patch_json = nested(patches.collect());

        let new = Json::parse_args(args_json)?.patched(Json::parse_args(&patch_json)?);
        let edit = |(setting, path): (&Setting, &Vec<&str>)| Edit {
            name: setting.name.clone(),
            old: at(&old, path).map(Json::canonical),
            new: at(&new, path).map(Json::canonical),
        };
        let edits = settings.iter().zip(&paths).map(edit).collect();
        Ok(Self { args_json: new.canonical(), edits, patch_json: patch_json.clone() })
    }
}

/// `walked` is the start of the name, which the call does have, and `keys` are those at its end.
fn unknown(walked: &str, rest: &str, keys: &[&str]) -> BadSetting {
    let (first, end) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
    let meant = closest(rest, keys).map(str::to_owned).or_else(|| closest(first, keys).map(|key| key.to_owned() + end));
    let guess = meant.map(|meant| format!("; did you mean `{walked}{meant}`?"));
    let name = format!("{walked}{rest}");
    BadSetting(format!(
        "the call has no argument `{name}`{} To add it, write {name}:=JSON",
        guess.unwrap_or(".".into())
    ))
}

/// Reads one JSON value with the sidecar's own parser, so that an integer keeps all its digits.
fn with_json<T>(text: &str, read: impl FnOnce(&Json<'_>) -> T) -> Option<T> {
    let wrapped = format!(r#"{{"value":{text}}}"#);
    match Json::parse_args(&wrapped).ok()? {
        Json::Object(members) if members.len() == 1 => Some(read(&members[0].1)),
        _ => None,
    }
}

fn at<'a, 'text>(args: &'a Json<'text>, path: &[&str]) -> Option<&'a Json<'text>> {
    path.iter().try_fold(args, |parent, step| match parent {
        Json::Object(members) => members.iter().find(|(key, _)| key == step).map(|(_, child)| child),
        _ => None,
    })
}

/// A merge patch merges one object into another, so to replace one it must remove the keys that the new one lacks.
fn replacing(old: Option<&Json<'_>>, new: &Json<'_>) -> String {
    let (Some(Json::Object(old)), Json::Object(new)) = (old, new) else { return new.canonical() };
    let old: BTreeMap<&str, _> = old.iter().map(|(key, value)| (key.as_ref(), value)).collect();
    let kept: BTreeSet<&str> = new.iter().map(|(key, _)| key.as_ref()).collect();
    let removed = old.keys().filter(|key| !kept.contains(*key)).map(|key| (*key, "null".to_owned()));
    let set = new.iter().map(|(key, value)| (key.as_ref(), replacing(old.get(key.as_ref()).copied(), value)));
    object(removed.chain(set))
}

/// Joins patches, each for the end of its path, into one. No path begins another.
fn nested(patches: Vec<(&[&str], String)>) -> String {
    let mut by_key = BTreeMap::<&str, Vec<_>>::new();
    for (path, patch) in patches {
        let Some((key, rest)) = path.split_first() else { return patch };
        by_key.entry(*key).or_default().push((rest, patch));
    }
    object(by_key.into_iter().map(|(key, patches)| (key, nested(patches))))
}

fn object<'a>(members: impl Iterator<Item = (&'a str, String)>) -> String {
    let members: Vec<_> = members.map(|(key, value)| format!("{}:{value}", string(key))).collect();
    format!("{{{}}}", members.join(","))
}

fn string(text: &str) -> String {
    Json::String(text.into()).canonical()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(args_json: &str, settings: &[&str]) -> String {
        let settings: Vec<_> = settings.iter().map(|text| Setting::parse(text).unwrap()).collect();
        Change::new(args_json, &settings).map_or_else(|error| error.to_string(), |change| change.args_json)
    }

    #[test]
    fn a_value_is_json_unless_it_replaces_a_string() {
        for (old, setting, new) in [
            ("1", "a=3", "3"),
            ("1", "a=123456789012345678901234567890", "123456789012345678901234567890"),
            ("1", "a=[true]", "[true]"),
            ("1", "a=three", r#""three""#),
            ("1", "a=", r#""""#),
            ("1", r#"a=1,"b":2"#, r#""1,\"b\":2""#),
            (r#""x""#, "a=123", r#""123""#),
            (r#""x""#, "a=null", r#""null""#),
            (r#""x""#, "a=b:=c", r#""b:=c""#),
            (r#""x""#, r#"a="b\n""#, r#""b\n""#),
            (r#""x""#, r#"a="b" "c""#, r#""\"b\" \"c\"""#),
            (r#""x""#, "a:=123", "123"),
            (r#"{"b":{"c":1,"d":2},"e":3}"#, r#"a={"b":{"c":4}}"#, r#"{"b":{"c":4}}"#),
        ] {
            assert_eq!(changed(&format!(r#"{{"a":{old}}}"#), &[setting]), format!(r#"{{"a":{new}}}"#), "{setting}");
        }
    }

    #[test]
    fn a_name_leads_to_a_key_that_exists() {
        assert_eq!(changed(r#"{"a":{"b":1,"c":2,"d":3}}"#, &["a.b=4", "a.c=5"]), r#"{"a":{"b":4,"c":5,"d":3}}"#);
        assert_eq!(changed(r#"{"a":{"b":1},"a.b":2}"#, &["a.b=3"]), r#"{"a":{"b":1},"a.b":3}"#);
        assert_eq!(changed(r#"{"a":{"b.c":1}}"#, &["a.b.c=2"]), r#"{"a":{"b.c":2}}"#);
        assert_eq!(changed(r#"{"a":1,"b":"x"}"#, &["a=null", "b:=null", "c.d:=1"]), r#"{"c":{"d":1}}"#);
    }

    #[test]
    fn a_name_that_is_unknown_or_set_twice_is_refused() {
        let args = r#"{"ports":[80],"spec":{"replicas":1}}"#;
        let deep = format!("{}a:=1", "a.".repeat(50_000));
        for (settings, refusal) in [
            (&["spec.replica=2"][..], "did you mean `spec.replicas`?"),
            (&["sepc.replicas=2"], "did you mean `spec.replicas`?"),
            (&["force=true"], "no argument `force`. To add it, write force:=JSON"),
            (&["ports.0:=1"], "`ports` is not an object"),
            (&["ports=[]", "ports=[1]"], "overlaps"),
            (&["spec.replicas=2", "spec={}"], "overlaps"),
            (&["spec={}", "spec.replicas=2"], "overlaps"),
            (&[deep.as_str()], "at most"),
        ] {
            let said = changed(args, settings);
            assert!(said.contains(refusal), "{said}");
        }
        for text in ["", "a", "=1", ":=1", "a:=", "a:=word", r#"a:=1,"b":2"#] {
            assert!(Setting::parse(text).is_err(), "{text}");
        }
    }
}
