//! Reads and writes one message a line, with a limit on each line's length.

use std::{
    fs::File,
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::FileTypeExt,
    },
};

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::unix::pipe,
    sync::mpsc,
};

#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    Whole(Vec<u8>),
    /// It was read to its end, and only its start was kept.
    TooLong(Vec<u8>),
}

pub struct Lines<R> {
    input: BufReader<R>,
    limit: u64,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(input: R, limit: u64) -> Self {
        Self { input: BufReader::new(input), limit }
    }

    /// `None` at the end of the input. Blank lines are passed over.
    pub async fn next(&mut self) -> Option<Line> {
        loop {
            let mut line = self.up_to(self.limit + 1).await?;
            if line.len() as u64 > self.limit && !line.ends_with(b"\n") {
                while self.up_to(64 * 1024).await.is_some_and(|rest| !rest.ends_with(b"\n")) {}
                line.truncate(1024);
                return Some(Line::TooLong(line));
            }
            line.truncate(line.trim_ascii_end().len());
            if !line.is_empty() {
                return Some(Line::Whole(line));
            }
        }
    }

    async fn up_to(&mut self, most: u64) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        (&mut self.input).take(most).read_until(b'\n', &mut bytes).await.ok().filter(|count| *count > 0).map(|_| bytes)
    }
}

/// Writes a message as one line. In valid JSON a line break is only white space, but many readers would end the message
/// there.
pub async fn write(output: &mut (impl AsyncWrite + Unpin), json: String) -> io::Result<()> {
    let line = if json.contains(['\r', '\n']) { json.replace(['\r', '\n'], " ") } else { json };
    output.write_all((line + "\n").as_bytes()).await?;
    output.flush().await
}

/// Returns a pipe or a socket as a non-blocking descriptor. tokio's own standard streams hand each read and write to
/// another thread, which costs as much as a check.
fn pollable(stream: impl AsFd) -> Option<OwnedFd> {
    let file = File::from(stream.as_fd().try_clone_to_owned().ok()?);
    file.metadata().ok().map(|metadata| metadata.file_type()).filter(|kind| kind.is_fifo() || kind.is_socket())?;
    rustix::io::ioctl_fionbio(&file, true).ok().map(|()| file.into())
}

pub fn stdin() -> io::Result<Box<dyn AsyncRead + Unpin + Send>> {
    Ok(match pollable(io::stdin()) {
        Some(fd) => Box::new(pipe::Receiver::from_owned_fd_unchecked(fd)?),
        None => Box::new(tokio::io::stdin()),
    })
}

/// Writes each line to stdout, until the channel or stdout closes.
pub async fn to_stdout(mut lines: mpsc::Receiver<String>) -> io::Result<()> {
    let mut output: Box<dyn AsyncWrite + Unpin + Send> = match pollable(io::stdout()) {
        Some(fd) => Box::new(pipe::Sender::from_owned_fd_unchecked(fd)?),
        None => Box::new(tokio::io::stdout()),
    };
    while let Some(line) = lines.recv().await {
        write(&mut output, line).await?;
    }
    Ok(())
}
