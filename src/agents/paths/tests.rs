use std::{os::unix::fs::symlink, process::Command};

use super::*;

struct Tree {
    root: PathBuf,
    _folder: tempfile::TempDir,
}

fn tree() -> Tree {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for file in [
        "app/a.py",
        "app/b.rs",
        "app/src/tls.KEY",
        "app/é.py",
        "app/.env",
        "app/[id]/c.py",
        "app/src/.env.local",
        "app/.git/.keep",
        "keys/deep/id",
    ] {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), "").unwrap();
    }
    for (link, target) in [("deep", "../keys/deep"), ("new", "../keys/new"), ("chain", "new"), ("loop", "loop")] {
        symlink(target, root.join("app").join(link)).unwrap();
    }
    Tree { root, _folder: folder }
}

impl Tree {
    fn resolve(&self, path: &str, access: PathAccess, is_pattern: bool) -> Vec<String> {
        let path = format!("{}/app/{path}", self.root.display());
        let found = resolved(&[PathUse { path, access: access.into(), is_pattern }]);
        assert!(!found.incomplete);
        found.paths.iter().map(|one| one.path.trim_start_matches(self.root.to_str().unwrap()).to_owned()).collect()
    }
}

#[test]
fn a_path_leads_where_the_kernel_would_take_it() {
    let tree = tree();
    for (path, access, expected) in [
        ("./a.py", PathAccess::Read, &[][..]),
        ("deep/id", PathAccess::Read, &["/keys/deep/id"]),
        ("deep/../x", PathAccess::Read, &["/keys/x"]),
        ("chain", PathAccess::Write, &["/keys/new"]),
        ("loop", PathAccess::Read, &[]),
        ("deep", PathAccess::Delete, &[]),
        ("deep/", PathAccess::Delete, &["/keys/deep"]),
        ("deep/id", PathAccess::Delete, &["/keys/deep/id"]),
    ] {
        assert_eq!(tree.resolve(path, access, false), expected, "{path}");
    }
    assert_eq!(real_path(Path::new("/proc/self/environ"), true), Path::new("/proc/self/environ"));
    assert_eq!(real_path(Path::new("/proc/../dev/fd"), true), Path::new("/proc/self/fd"));
    assert_eq!(real_path(Path::new("/dev/fd/../cwd/../a"), true), Path::new("/proc/self/fd/../cwd/../a"));
}

#[test]
fn a_glob_finds_all_that_bash_does_and_no_hidden_file_that_it_does_not() {
    let tree = tree();
    for pattern in [
        "*",
        "*.py",
        "?.py",
        ".e*",
        "*env",
        "[.]env",
        "[ab].*",
        "[!a].*",
        "[[:alpha:]].py",
        "*/*",
        "**/.e*",
        "d*/../*/id",
        "[",
        "x*",
    ] {
        let script =
            format!("shopt -s nullglob; for path in {pattern}; do [[ ! -e $path ]] || realpath -- \"$path\"; done");
        let bash = Command::new("bash")
            .args(["-c", &script])
            .current_dir(tree.root.join("app"))
            .env("LC_ALL", "C.UTF-8")
            .output()
            .unwrap();
        let by_bash = String::from_utf8(bash.stdout).unwrap().replace(tree.root.to_str().unwrap(), "");
        let ours = tree.resolve(pattern, PathAccess::Read, true);
        assert!(by_bash.lines().all(|path| ours.iter().any(|one| one == path)), "{pattern}: {ours:?}, {by_bash}");
        assert!(ours.iter().all(|path| !path.contains("/.") || by_bash.contains(path)), "{pattern}: {ours:?}");
    }
    assert_eq!(tree.resolve("[id]/*.py", PathAccess::Read, true), ["/app/[id]/c.py"]);
}

#[test]
fn only_a_search_that_skips_nothing_brings_the_hidden_files() {
    let tree = tree();
    assert_eq!(tree.resolve("", PathAccess::Search, false), [""; 0]);
    let found =
        ["/app/.env", "/app/.git", "/app/loop", "/app/src/.env.local", "/app/src/tls.KEY", "/keys/deep", "/keys/new"];
    assert_eq!(tree.resolve("", PathAccess::SearchAll, false), found);
}

#[test]
fn too_many_matches_are_said_to_be_incomplete() {
    let tree = tree();
    (0..=limits::LIST.0).for_each(|number| fs::write(tree.root.join(number.to_string()), "").unwrap());
    let all = PathUse { path: format!("{}/*", tree.root.display()), access: PathAccess::Read.into(), is_pattern: true };
    assert!(resolved(&[all]).incomplete);
}
