//! A real sidecar process in a temporary folder.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{Client, PATIENCE, wait_for, wait_until};

/// An admin, and the requester unless a test says otherwise.
pub const ALICE: &str = "alice@example.com";
/// An operator.
pub const BOB: &str = "bob@example.com";
/// Another admin.
pub const CAROL: &str = "carol@example.com";
/// Not in the policy, and so a viewer.
pub const VICTOR: &str = "victor@example.com";

pub const POLICY: &str = r#"version: 1
roles:
  operator: [bob@example.com, "group:sre"]
  admin: [alice@example.com, carol@example.com]
tools:
  list_pods: {level: read}
  get_secret: {level: read, role: admin}
  scale_deployment: {level: confirm, reason: changes the replica count}
  create_silence: {level: confirm, autonomy: L2}
  delete_volume: {level: destructive, reason: erases the volume}
"#;

/// The binary under test, shielded from any `SAYSO_*` variable of whoever runs the tests.
pub fn sayso() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sayso"));
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SAYSO_")) {
        command.env_remove(name);
    }
    command.stdin(Stdio::null());
    command
}

/// Runs a command to its end. Returns its exit code, and its standard output followed by its standard error.
pub fn run(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    (output.status.code().unwrap(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

/// Replaces a file in one step, so that the sidecar never reads half of it.
pub fn replace_file(path: &Path, content: impl AsRef<[u8]>) {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap()).unwrap();
    draft.write_all(content.as_ref()).unwrap();
    draft.persist(path).unwrap();
}

pub fn http_get(address: &str, path: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
}

pub fn signal(process: &Child, signal: Signal) {
    kill_process(Pid::from_child(process), signal).unwrap();
}

/// Killed, and its folder removed, when dropped.
pub struct Sidecar {
    /// The bound addresses and the socket's path, once started.
    pub grpc: String,
    pub http: String,
    pub probes: Option<String>,
    pub socket: PathBuf,
    flags: BTreeMap<String, OsString>,
    variables: BTreeMap<String, OsString>,
    process: Option<Child>,
    connection: Option<Client>,
    folder: TempDir,
}

impl Sidecar {
    /// Starts one with [`POLICY`].
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// Starts one with [`POLICY`] followed by these top-level keys.
    pub fn start_with(more_policy: &str) -> Self {
        let mut sidecar = Self::prepare(&format!("{POLICY}{more_policy}"));
        sidecar.launch();
        sidecar
    }

    /// Sets one up with this whole policy. Add files, flags and variables, then [`launch`](Self::launch) it.
    pub fn prepare(policy: &str) -> Self {
        let mut sidecar = Self {
            grpc: String::new(),
            http: String::new(),
            probes: None,
            socket: PathBuf::new(),
            flags: BTreeMap::new(),
            variables: BTreeMap::new(),
            process: None,
            connection: None,
            folder: tempfile::tempdir().unwrap(),
        };
        sidecar.write("policy.yaml", policy);
        let policy = sidecar.path("policy.yaml");
        let state = sidecar.path("state");
        sidecar.flag("--policy", policy).flag("--state-dir", state);
        sidecar.flag("--listen", "127.0.0.1:0").flag("--http", "127.0.0.1:0");
        if let Some(url) = super::new_database() {
            sidecar.flag("--store", url);
        }
        sidecar
    }

    /// Sets or replaces a flag of `sayso serve`, from the next launch on.
    pub fn flag(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.flags.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.variables.insert(name.into(), value.as_ref().into());
        self
    }

    #[track_caller]
    pub fn launch(&mut self) {
        if let Err((status, log)) = self.try_launch() {
            panic!("the sidecar did not start ({status}):\n{log}");
        }
    }

    /// Launches one that must exit with an error, and returns what it said.
    #[track_caller]
    pub fn fails_to_launch(&mut self) -> String {
        let (status, log) = self.try_launch().expect_err("the sidecar started");
        assert!(status.code().is_some_and(|code| code != 0) && !log.contains("panicked"), "{status}: {log}");
        log
    }

    /// The one place where a sidecar starts. Returns once it is ready or has exited.
    fn try_launch(&mut self) -> Result<(), (ExitStatus, String)> {
        assert!(self.process.is_none(), "the sidecar is already running");
        let earlier = self.log().len();
        let log = fs::File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut command = sayso();
        command.arg("serve").envs(&self.variables).stdout(log.try_clone().unwrap()).stderr(log);
        for (name, value) in &self.flags {
            command.arg(name).arg(value);
        }
        self.process = Some(command.spawn().unwrap());

        let ready = wait_for("the sidecar to start", || {
            if let Some(status) = self.process.as_mut()?.try_wait().unwrap() {
                self.process = None;
                return Some(Err((status, self.log().split_off(earlier))));
            }
            let log = self.log();
            let mut lines = log[earlier..].lines().flat_map(serde_json::from_str::<serde_json::Value>);
            lines.find(|line| line["message"] == "ready").map(Ok)
        })?;
        let field = |name: &str| ready[name].as_str().unwrap().to_owned();
        self.grpc = field("grpc");
        self.http = field("http");
        self.socket = field("socket").into();
        self.probes = ready["probes"].as_str().map(str::to_owned);
        self.connection = Some(Client::to(&format!("http://{}", self.grpc)));
        Ok(())
    }

    pub fn process(&self) -> &Child {
        self.process.as_ref().expect("the sidecar is not running")
    }

    /// Sends a signal and waits for the exit.
    pub fn stop(&mut self, how: Signal) -> ExitStatus {
        signal(self.process(), how);
        let status = wait_for("the sidecar to exit", || self.process.as_mut()?.try_wait().unwrap());
        self.process = None;
        status
    }

    pub fn kill(&mut self) {
        self.stop(Signal::KILL);
    }

    #[track_caller]
    pub fn drain(&mut self) {
        assert_eq!(self.stop(Signal::TERM).code(), Some(0));
    }

    #[track_caller]
    pub fn crash_and_restart(&mut self) {
        self.kill();
        self.launch();
    }

    /// A path in the temporary folder, beside `policy.yaml`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        replace_file(&self.path(name), content);
    }

    /// Puts this whole policy in force.
    pub fn reload(&self, policy: &str) {
        self.reload_by(|| self.write("policy.yaml", policy));
    }

    /// Makes a change on disk, and waits for the new policy version.
    pub fn reload_by(&self, change: impl FnOnce()) {
        let before = self.status().policy_version;
        change();
        wait_until("the new policy", || self.status().policy_version != before);
    }

    pub fn state_dir(&self) -> PathBuf {
        PathBuf::from(&self.flags["--state-dir"])
    }

    /// The file of `agent`, `approver`, `admin`, `approver.slack` and so on.
    pub fn token_file(&self, name: &str) -> PathBuf {
        let folder = self.flags.get("--tokens-dir").map_or_else(|| self.state_dir().join("tokens"), PathBuf::from);
        folder.join(format!("{name}.token"))
    }

    pub fn token(&self, name: &str) -> String {
        fs::read_to_string(self.token_file(name)).unwrap().trim().to_owned()
    }

    /// A TCP client with no token.
    pub fn anonymous(&self) -> Client {
        self.connection.clone().expect("the sidecar has not been launched")
    }

    /// A TCP client with the token now in that file.
    pub fn client(&self, name: &str) -> Client {
        self.anonymous().with_token(&self.token(name))
    }

    /// A client of the Unix socket with no token.
    pub fn on_socket(&self) -> Client {
        Client::to(&format!("unix://{}", self.socket.display()))
    }

    /// The status and body of an HTTP GET.
    pub fn http_get(&self, path: &str) -> (u16, String) {
        http_get(&self.http, path)
    }

    /// The value of one series, such as `name{label="value"}`.
    pub fn metric(&self, series: &str) -> Option<f64> {
        self.http_get("/metrics").1.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    /// All that it has printed, over all its launches.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("log")).unwrap_or_default()).into_owned()
    }

    /// The journal's files, oldest first.
    pub fn segments(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.state_dir().join("audit")).unwrap().map(|entry| entry.unwrap().path());
        let mut segments: Vec<_> = files.filter(|path| path.extension() == Some("jsonl".as_ref())).collect();
        segments.sort();
        segments
    }

    /// Runs a subcommand against this sidecar's state folder.
    pub fn cli(&self, args: &[&str]) -> (i32, String) {
        run(sayso().args(args).env("SAYSO_STATE_DIR", self.state_dir()).current_dir(&self.folder))
    }

    /// Restarts it with nothing in `store/`.
    pub fn lose_replica(&mut self) {
        self.kill();
        fs::remove_dir_all(self.state_dir().join("store")).unwrap();
        self.launch();
    }

    pub fn verify_audit(&self) -> (i32, String) {
        run(sayso().args(["audit", "verify", "--state-dir"]).arg(self.state_dir()))
    }

    #[track_caller]
    pub fn assert_audit_verifies(&self) {
        let (code, output) = self.verify_audit();
        assert_eq!(code, 0, "{output}");
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
        if thread::panicking() {
            eprintln!("the sidecar's log:\n{:.8000}", self.log());
        } else {
            super::assert_lacks(&self.log(), "panicked");
        }
    }
}
