//! `sayso setup`, and the sidecar that its hooks start.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::*;

const CLAUDE: &str = ".claude/settings.json";
const POLICY_FILE: &str = ".config/sayso/policy.yaml";

/// A bare home folder. Dropping it ends the sidecar that was started there.
struct Home(tempfile::TempDir);

impl Home {
    fn with(files: &[(&str, &str)]) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            fs::create_dir_all(home.path(name).parent().unwrap()).unwrap();
            fs::write(home.path(name), text).unwrap();
        }
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn inside(&self, mut command: Command) -> Command {
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.0.path());
        command.env("USER", "login").current_dir(&self.0);
        command
    }

    fn setup(&self, words: &str) -> (i32, String) {
        run(self.inside(sayso()).arg("setup").args(words.split(' ')))
    }

    #[track_caller]
    fn succeed(&self, words: &str) -> String {
        let (code, output) = self.setup(words);
        assert_eq!(code, 0, "{output}");
        output
    }

    /// Asks about a read through the command in Claude Code's settings.
    fn hook(&self) -> (i32, String) {
        ask_about_a_read(&mut self.installed_command())
    }

    fn installed_command(&self) -> Command {
        let mut shell = self.inside(Command::new("sh"));
        shell.arg("-c").arg(self.json(CLAUDE)["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap());
        shell
    }

    fn stop_sidecar(&self) {
        let pid_file = self.path(".local/state/sayso/sidecar.pid");
        let Ok(pid) = fs::read_to_string(&pid_file) else { return };
        kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::KILL).ok();
        fs::remove_file(pid_file).unwrap();
        let lock = fs::File::open(self.path(".local/state/sayso/lock")).unwrap();
        wait_until("the sidecar to end", || lock.try_lock().is_ok());
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.stop_sidecar();
    }
}

fn ask_about_a_read(hook: &mut Command) -> (i32, String) {
    answer_of(ask(hook, "Read", json!({"file_path": "/tmp/a"})))
}

fn ask(hook: &mut Command, tool: &str, arguments: Value) -> Child {
    let call = json!({"session_id": "s", "cwd": "/", "tool_name": tool, "tool_input": arguments});
    let mut hook = hook.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    hook.stdin.take().unwrap().write_all(call.to_string().as_bytes()).unwrap();
    hook
}

fn answer_of(hook: Child) -> (i32, String) {
    let output = hook.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_bare_machine_is_set_up_for_each_agent_and_a_second_run_changes_nothing() {
    let home = Home::with(&[]);
    for (agent, file) in [
        ("claude-code", CLAUDE),
        ("codex", ".codex/hooks.json"),
        ("gemini", ".gemini/settings.json"),
        ("copilot", ".copilot/hooks/sayso.json"),
    ] {
        let output = home.succeed(&format!("{agent} --yes"));
        assert_has(&output, "a test read of Sayso's policy was stopped");
        assert_has(&output, "These pass by the hooks");
        assert_lacks(&output, "WARNING");
        assert_has(&home.read(file), &format!("hook {agent} --subject login"));
        assert_has(&home.succeed(agent), "Nothing to change");
        home.succeed(&format!("{agent} --remove --yes"));
        assert_lacks(&fs::read_to_string(home.path(file)).unwrap_or_default(), "hook");
    }
    assert_has(&home.read(POLICY_FILE), r#"admin: ["login"]"#);
    assert_lacks(&home.read(POLICY_FILE), "on-this-machine");
    assert_eq!(home.read(".codex/config.toml"), "");
}

#[test]
fn other_settings_keep_their_text_and_are_not_shown() {
    let claude = "\u{feff}{\n\t\"z\": 1.50,\n\t\"env\": {\"KEY\": \"hunter2\"}\n}\n";
    let gemini = "{\n  // Mine.\n  \"hooks\": {\n    \"BeforeTool\": [\n      {\"hooks\": [{\"command\": \"echo sayso\"}]}\n    ]\n  }\n}\n";
    let home = Home::with(&[("dotfiles/claude.json", claude), (".gemini/settings.json", gemini)]);
    fs::create_dir(home.path(".claude")).unwrap();
    symlink("../dotfiles/claude.json", home.path(CLAUDE)).unwrap();
    fs::set_permissions(home.path(CLAUDE), fs::Permissions::from_mode(0o640)).unwrap();

    for (agent, file, before) in [("claude-code", CLAUDE, claude), ("gemini", ".gemini/settings.json", gemini)] {
        assert_lacks(&home.succeed(&format!("{agent} --yes")), "hunter2");
        assert_has(&home.read(file), "--start-sidecar");
        home.succeed(&format!("{agent} --remove --yes"));
        assert_eq!(home.read(file), before);
    }
    assert!(home.path(CLAUDE).is_symlink());
    assert_eq!(home.path(CLAUDE).metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn removing_the_hooks_leaves_what_the_user_wrote_around_them() {
    const GEMINI: &str = ".gemini/settings.json";
    const COPILOT: &str = ".copilot/hooks/sayso.json";
    const CODEX: &str = ".codex/config.toml";
    let gemini = "{\n  \"hooks\": {\n    // First.\n    \"BeforeTool\": [\n      // Second.\n    ],\n    \"AfterTool\": [] // Third.\n  }\n}\n";
    let codex = "\u{feff}# Mine.\r\nmodel = \"\"\"\r\nm\r\n\"\"\"\r\n";
    let home = Home::with(&[(GEMINI, gemini), (COPILOT, r#"{"note": "mine"}"#), (CODEX, codex)]);
    for agent in ["gemini", "copilot", "codex"] {
        home.succeed(&format!("{agent} --yes"));
        home.succeed(&format!("{agent} --remove --yes"));
    }
    assert_eq!([home.read(GEMINI), home.read(CODEX)], [gemini, codex]);
    assert_eq!(home.json(COPILOT)["note"], "mine");
}

#[test]
fn removing_the_hooks_leaves_a_comment_on_either_side_of_a_comma() {
    const GEMINI: &str = ".gemini/settings.json";
    for before in [
        "{\n  \"hooks\": {\n    \"BeforeTool\": [] // Mine.\n  }\n}\n",
        "{\n  \"hooks\": {}, // Mine.\n  \"theme\": \"dark\"\n}\n",
        "{\n  \"hooks\": {}\n  // Mine.\n  , \"theme\": \"dark\"\n}\n",
    ] {
        let home = Home::with(&[(GEMINI, before)]);
        home.succeed("gemini --yes");
        home.succeed("gemini --remove --yes");
        assert_has(&home.read(GEMINI), "// Mine.");
        assert_lacks(&home.read(GEMINI), "sayso");
    }
}

#[test]
fn a_subject_may_begin_with_a_dash() {
    let home = Home::with(&[]);
    home.succeed("claude-code --yes --subject=-x");
    assert_eq!(home.hook(), (0, String::new()));
}

#[test]
fn a_released_entry_is_replaced_and_the_policy_names_the_subject() {
    let old = json!({"type": "command", "command": "'/my bin/sayso' hook claude-code --subject x --wait 0s || exit 2"});
    let mine = json!({"type": "command", "command": "mine"});
    let groups = json!([{"matcher": "Bash", "hooks": [old]}, {"matcher": "*", "hooks": [old, mine]}]);
    let policy = format!("{POLICY}  Read: {{level: read}}\n");
    let home = Home::with(&[(CLAUDE, &json!({"hooks": {"PreToolUse": groups}}).to_string()), (POLICY_FILE, &policy)]);
    let output = home.succeed("claude-code --yes");
    assert_has(&output, "add a rule that denies its folder");
    assert_has(&output, "a test read of the approver token passed");

    let settings = home.json(CLAUDE);
    let [group] = &settings["hooks"]["PreToolUse"].as_array().unwrap()[..] else { panic!("{settings}") };
    assert_has(group["hooks"][0]["command"].as_str().unwrap(), &format!("--subject {ALICE} --wait 600s"));
    assert_eq!(group["hooks"][1], mine);
    assert_eq!(home.read(POLICY_FILE), policy);
    assert_has(&home.succeed(&format!("claude-code --yes --subject {VICTOR}")), "only read");
}

#[test]
fn nothing_is_written_without_consent_or_beside_a_file_that_is_broken() {
    for (words, file, text, why) in [
        ("claude-code", CLAUDE, "{}", "pass --yes"),
        ("claude-code --yes", CLAUDE, "{\"a\": 1,}", "not valid JSON"),
        ("claude-code --yes", CLAUDE, "[]", "JSON object"),
        ("claude-code --yes", CLAUDE, r#"{"hooks": []}"#, "not an object"),
        ("claude-code --yes", CLAUDE, r#"{"hooks": {}, "hooks": {}}"#, "twice"),
        ("claude-code --yes", CLAUDE, r#"{"disableAllHooks": true}"#, "turns every hook off"),
        ("claude-code --yes", POLICY_FILE, "version: 1\ntols: {}", "the policy is broken"),
        ("gemini --yes", ".gemini/settings.json", r#"{"hooksConfig": {"disabled": ["Sayso"]}}"#, "lists Sayso's hook"),
        ("codex --yes", ".codex/hooks.json", "{} // no", "not valid JSON"),
        ("codex --yes", ".codex/config.toml", "key = hunter2", "not valid TOML"),
        ("codex --yes", ".codex/config.toml", "[features]\nhooks = false", "turns every hook off"),
    ] {
        let home = Home::with(&[(file, text)]);
        let (code, output) = home.setup(words);
        assert_eq!(code, 2, "{output}");
        assert_has(&output, why);
        assert_lacks(&output, "hunter2");
        assert_eq!(home.read(file), text);
        assert_eq!(fs::read_dir(&home.0).unwrap().count(), 1);
    }
}

#[test]
fn codex_trusts_only_saysos_hooks_and_the_users_trust_follows_theirs() {
    let home = Home::with(&[
        ("codex/config.toml", "# Mine.\nmodel = 'm'\n"),
        (".gitconfig", "[user]\nemail = g@example.com\n"),
    ]);
    let setup = |flags: &[&str]| {
        let (code, output) = run(home
            .inside(sayso())
            .args(["setup", "codex", "--yes"])
            .args(flags)
            .env("CODEX_HOME", home.path("codex")));
        assert_eq!(code, 0, "{output}");
    };
    let heading = |place: &str| {
        let file = home.path("codex/hooks.json").canonicalize().unwrap();
        format!("[hooks.state.\"{}:pre_tool_use:{place}\"]\ntrusted_hash = ", file.display())
    };
    setup(&[]);
    assert_has(&home.read("codex/hooks.json"), "--subject g@example.com");
    assert_has(&home.read("codex/config.toml"), &format!("{}\"sha256:", heading("0:0")));

    let mut hooks = home.json("codex/hooks.json");
    hooks["hooks"]["PreToolUse"].as_array_mut().unwrap().push(json!({"hooks": [{"command": "mine"}]}));
    fs::write(home.path("codex/hooks.json"), hooks.to_string()).unwrap();
    setup(&[]);
    assert_lacks(&home.read("codex/config.toml"), &heading("1:0"));

    let trusted = format!("{}\n{}'mine'\n", home.read("codex/config.toml"), heading("1:0"));
    fs::write(home.path("codex/config.toml"), trusted).unwrap();
    setup(&["--remove"]);
    assert_eq!(home.read("codex/config.toml"), format!("# Mine.\nmodel = 'm'\n\n{}'mine'\n", heading("0:0")));
}

#[test]
fn racing_hooks_start_one_sidecar_and_a_broken_policy_blocks_with_its_mistake() {
    let home = Home::with(&[]);
    home.succeed("claude-code --yes");
    home.stop_sidecar();
    assert_eq!(at_once(8, |_| home.hook()), vec![(0, String::new()); 8]);
    let log = home.read(".local/state/sayso/sidecar.log");
    assert_eq!(log.matches(r#""message":"ready""#).count(), 2, "{log}");
    assert_lacks(&log, "error: ");

    home.stop_sidecar();
    fs::write(home.path(POLICY_FILE), "version: 1\ntols: {}").unwrap();
    let (code, output) = home.hook();
    assert_eq!(code, 2);
    assert_has(&output, "tols");
}

#[test]
fn an_entry_that_also_runs_the_users_command_is_left_alone() {
    for command in [
        "~/bin/my-guard && sayso hook claude-code --subject x || exit 2",
        "sayso hook claude-code --subject 'x'&&my-guard",
        "sayso hook claude-code --subject x || my-guard",
        "my-guard sayso hook claude-code --subject x",
        r#"sayso hook claude-code --subject "$(whoami)""#,
        r#"sayso hook claude-code --subject "`whoami`""#,
    ] {
        let text = json!({"hooks": {"PreToolUse": [{"hooks": [{"command": command}]}]}}).to_string();
        let home = Home::with(&[(CLAUDE, &text)]);
        for words in ["claude-code --yes", "claude-code --yes --remove"] {
            assert_has(&home.setup(words).1, "runs another command");
            assert_eq!(home.read(CLAUDE), text);
        }
    }
}

#[test]
fn the_preset_guards_a_policy_and_a_state_folder_that_are_elsewhere() {
    const STATE: &str = r#"Up/it's"a\é"#;
    let home = Home::with(&[("Up/other.txt", "")]);
    // The usual place leads to the same folder, so that the sidecar is ended with the home.
    fs::create_dir(home.path(STATE)).unwrap();
    fs::create_dir_all(home.path(".local/state")).unwrap();
    symlink(home.path(STATE), home.path(".local/state/sayso")).unwrap();
    assert_lacks(
        &home.succeed(&format!("claude-code --yes --wait 0s --state-dir {STATE} --policy own/p.yaml")),
        "WARNING",
    );

    let answer = |tool, arguments| answer_of(ask(&mut home.installed_command(), tool, arguments)).1;
    for (tool, arguments) in [
        ("Read", json!({"file_path": home.path(STATE).join("tokens/approver.token")})),
        ("Write", json!({"file_path": home.path("own/p.yaml"), "content": ""})),
        ("Grep", json!({"path": home.path("Up")})),
        ("Bash", json!({"command": format!("grep -r x {}", home.path("Up").display())})),
    ] {
        assert_has(&answer(tool, arguments), "would reach Sayso's state");
    }
    assert_eq!(answer("Read", json!({"file_path": home.path("Up/other.txt")})), "");
}

#[test]
fn a_sidecar_that_keeps_another_policy_is_an_error() {
    let home = Home::with(&[]);
    home.succeed("claude-code --yes");
    let (code, output) = home.setup("claude-code --yes --policy strict.yaml");
    assert_eq!(code, 2, "{output}");
    assert_has(&output, "sidecar.pid");
    assert_lacks(&output, "is guarded");

    home.stop_sidecar();
    home.succeed("claude-code --yes --policy strict.yaml");
    fs::write(home.path("strict.yaml"), home.read("strict.yaml") + "# Edited.\n").unwrap();
    home.succeed("claude-code --yes --policy strict.yaml");
}

#[test]
fn a_sidecar_that_stops_during_a_wait_is_started_again() {
    let home = Home::with(&[]);
    home.succeed("claude-code --yes --wait 60s");
    let waiting = ask(&mut home.installed_command(), "Teleport", json!({}));
    let cli = |words: &[&str]| run(home.inside(sayso()).args(words));
    let pending = || cli(&["approvals", "list", "--json"]).1;
    wait_until("the call to be held", || pending().contains("Teleport"));
    home.stop_sidecar();
    wait_until("another sidecar", || pending().contains("Teleport"));

    let list: Value = serde_json::from_str(&pending()).unwrap();
    let (code, output) = cli(&["approve", list["approvals"][0]["id"].as_str().unwrap(), "--yes", "--subject", "login"]);
    assert_eq!(code, 0, "{output}");
    assert_has(&answer_of(waiting).1, r#""allow""#);
}

#[test]
fn a_test_call_that_fails_is_an_error() {
    let home = Home::with(&[]);
    let (code, output) = home.setup("copilot --yes --address unix://absent.sock");
    assert_eq!(code, 2);
    assert_has(&output, "no sidecar is running");
    assert!(!home.path(POLICY_FILE).exists());
}

#[test]
fn the_hook_presents_the_token_that_is_in_the_file_now() {
    let (sidecar, key) = Sidecar::with_issuer("", "");
    let ask = |token: &str| {
        sidecar.write("requester.jwt", token);
        let mut hook = sayso();
        hook.args(["hook", "claude-code", "--requester-token-file"]).arg(sidecar.path("requester.jwt"));
        ask_about_a_read(hook.arg("--state-dir").arg(sidecar.state_dir()).env("PATH", "")).1
    };
    assert_has(&ask(&key.for_agent(json!({}))), "A person has been asked");
    assert_has(&ask(&key.for_agent(json!({"exp": 1}))), "was denied");
    assert_has(&ask(""), "cannot read --requester-token-file");
}

#[test]
fn the_doctor_tries_each_hook_and_sees_one_that_is_off_or_changed() {
    let home = Home::with(&[]);
    let hooks = || {
        let findings = json_of(run(home.inside(sayso()).args(["--json", "doctor"])))["findings"].take();
        let hooks = findings.as_array().unwrap().iter().filter(|finding| finding["check"] == "hooks");
        hooks.map(|finding| finding["state"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(hooks(), "skipped");
    for agent in ["claude-code", "codex", "gemini", "copilot"] {
        home.succeed(&format!("{agent} --yes"));
    }
    assert_eq!(hooks(), "ok ok ok ok");
    fs::write(home.path(CLAUDE), home.read(CLAUDE).replacen('{', r#"{"disableAllHooks": true,"#, 1)).unwrap();
    fs::remove_file(home.path(".codex/config.toml")).unwrap();
    let copilot = ".copilot/hooks/sayso.json";
    fs::write(home.path(copilot), home.read(copilot).replace("/sayso hook", "/absent/sayso hook")).unwrap();
    assert_eq!(hooks(), "fault fault ok fault");
}

#[test]
fn it_warns_of_an_included_file_that_the_agent_can_reach() {
    let home = Home::with(&[("project/org.yaml", "version: 1"), (".config/sayso/own.yaml", "version: 1")]);
    home.succeed("claude-code --yes");
    fs::write(home.path(POLICY_FILE), home.read(POLICY_FILE) + "include: [../../project/org.yaml, own.yaml]").unwrap();
    let output = home.succeed("claude-code --yes");
    assert_has(&output, "org.yaml is a part of the policy");
    assert_lacks(&output, "own.yaml");
}
