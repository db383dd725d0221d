//! The text that `apply_patch` takes, which may add, change, move and delete many files.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    Call,
    file_paths::{AMBIGUOUS_SPACES, trim},
};

const FILE_MARKERS: [&str; 4] = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// Makes the call one `Edit` of every file that the patch in `argument` names. A patch that cannot be read keeps the
/// tool's own name, so a person is asked.
pub fn present_as_edit(call: &mut Call, argument: &str) {
    let Some(patch) = call.text(argument).filter(|_| call.arguments.len() == 1) else { return };
    let Some(files) = files(patch) else { return };
    let file_path = if let [one] = files[..] { Value::from(one) } else { Value::from(files) };
    call.arguments = [("file_path".into(), file_path), ("patch".into(), patch.into())].into_iter().collect();
    call.tool = "Edit".into();
    call.is_patch = true;
}

/// An indented marker counts in some places and is a line of context in others. Here it always counts.
fn files(patch: &str) -> Option<Vec<&str>> {
    let body = patch.trim().strip_prefix("*** Begin Patch")?.strip_suffix("*** End Patch")?;
    let mut files = BTreeSet::new();
    for line in body.lines() {
        let marker = trim(line);
        let is_text = line.is_empty() || line.starts_with(['+', '-', ' ', '@']) || marker == "*** End of File";
        match FILE_MARKERS.iter().find_map(|prefix| marker.strip_prefix(prefix)) {
            _ if line.contains('\r') || marker.starts_with("*** Environment ID") => return None,
            _ if marker.starts_with("***") && line.contains(AMBIGUOUS_SPACES) => return None,
            Some(file) => drop(files.insert(file)),
            None if is_text => {}
            None => return None,
        }
    }
    (!files.is_empty()).then(|| files.into_iter().collect())
}

/// The lines that the patch takes out or keeps, and those that it puts in or keeps.
pub fn sides(patch: &str) -> (String, String) {
    let side = |own: char, other: char| {
        let lines = patch.lines().filter(|line| !line.starts_with(other));
        lines.map(|line| line.strip_prefix([own, ' ']).unwrap_or(line)).collect::<Vec<_>>().join("\n")
    };
    (side('-', '+'), side('+', '-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(body: &str) -> Option<String> {
        files(&format!("*** Begin Patch\n{body}\n*** End Patch\n")).map(|files| files.join(","))
    }

    #[test]
    fn every_file_is_found() {
        let body = "*** Add File: a\n+*** Add File: text\n*** Update File: b\n*** Move to: c d\n@@ fn\n-x\n+y\n\n\
                    *** End of File\n*** Delete File: e\r\n\t*** Delete File: f \n  *** Add File: g";
        assert_eq!(named(body).unwrap(), "a,b,c d,e,f,g");
    }

    #[test]
    fn what_is_not_understood_names_no_file() {
        for rest in ["*** Copy File: b", "stray", "+x\r*** Add File: b", " *** Environment ID: x", "*** End Patch"] {
            assert_eq!(named(&format!("*** Add File: a\n{rest}")), None, "{rest}");
        }
        for rest in ["*** Add File: \u{feff}/b", "*** Add File: b\u{85}", " \u{feff}*** Delete File: b"] {
            assert_eq!(named(&format!("*** Add File: a\n{rest}")), None, "{rest:?}");
        }
        assert_eq!(named("*** Add File: a\n+\u{feff}text").unwrap(), "a");
        assert_eq!(named("+x"), None);
        assert_eq!(files("*** Add File: a\n+x"), None);
    }
}
