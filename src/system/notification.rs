//! Desktop notifications.

use std::process::{Command, Stdio};

/// Shows one if the machine can, and does not wait. It takes the place of the last, where the desktop allows that.
pub fn show(title: &str, body: &str) {
    let mut command = Command::new(if cfg!(target_os = "macos") { "osascript" } else { "notify-send" });
    if cfg!(target_os = "macos") {
        let script = "on run {heading, message}\ndisplay notification message with title heading\nend run";
        command.args(["-e", script, "--", title, body]);
    } else {
        // Its body is markup, and it reads backslashes as escapes.
        let body = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', r"\\");
        command.args(["--app-name=Sayso", "--hint=string:x-canonical-private-synchronous:sayso", "--", title, &body]);
    }
    if let Ok(mut child) = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
        std::thread::spawn(move || child.wait());
    }
}
