//! Reads a token from its file.

use std::path::Path;

use sayso_core::text::read_text;

/// Reads a file that holds one token. No error quotes its content.
pub fn read_token(path: &Path) -> anyhow::Result<String> {
    let text = read_text(path, 1 << 20)?;
    let token = text.trim();
    anyhow::ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "it should hold one token and nothing else"
    );
    Ok(token.to_owned())
}
