//! How the commands show things. Text from elsewhere passes through [`escape`] on its way here.

pub mod approval;
pub mod list;
pub mod output;
pub mod standing;

use std::{fmt::Display, io::IsTerminal, time::Duration};

use anstyle::{AnsiColor, Style};
use chrono::{DateTime, SecondsFormat, Utc};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use textwrap::{
    Options, WordSplitter,
    core::{Word, display_width},
};

use crate::proto;
pub use crate::{
    client::{escape, json},
    proto::words,
};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WAITING: Style = AnsiColor::Yellow.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// [`output`] strips the colour again where it would not reach a terminal.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn time(timestamp: Option<prost_types::Timestamp>) -> String {
    let time = timestamp.and_then(proto::time);
    time.map_or_else(|| "-".into(), |time| time.to_rfc3339_opts(SecondsFormat::Secs, true))
}

/// Formats a duration as one word, which a flag reads back: `1h30m`.
pub fn duration(duration: Duration) -> String {
    humantime::format_duration(duration).to_string().replace(' ', "")
}

/// Returns whole seconds, and zero once the time has passed.
pub fn time_until(time: DateTime<Utc>, now: DateTime<Utc>) -> Duration {
    Duration::from_secs((time - now).num_seconds().try_into().unwrap_or(0))
}

/// Lays out a table whose cells are already escaped.
pub fn table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    // A longer value overflows its own row, and does not widen all the others.
    const WIDEST: usize = 40;
    let heading = |title: &str| if title.is_empty() { String::new() } else { paint(STRONG, title) };
    let rows: Vec<_> = [titles.map(heading)].into_iter().chain(rows).collect();
    let widths: [_; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| display_width(&row[column])).max().unwrap_or_default().min(WIDEST)
    });
    let pad = |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width.saturating_sub(display_width(cell)));
    rows.iter()
        .map(|row| row.iter().zip(widths).map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Shows a spinner on stderr, if that is a terminal, until the result is dropped.
pub fn progress(what: &'static str) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {prefix} {msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
    let spinner = ProgressBar::new_spinner().with_style(style).with_prefix(what).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

/// Labels beside their values, which are already escaped.
///
/// Long values are wrapped here. Left to the terminal, one could be padded so that its
/// continuation began in the labels' column and passed for a field.
pub struct Fields {
    lines: Vec<String>,
    label_width: usize,
    value_width: usize,
}

impl Fields {
    pub fn new(label_width: usize) -> Self {
        let on_terminal = std::io::stdout().is_terminal() || std::io::stderr().is_terminal();
        Self::within(label_width, if on_terminal { textwrap::termwidth() } else { usize::MAX })
    }

    fn within(label_width: usize, columns: usize) -> Self {
        Self { lines: Vec::new(), label_width, value_width: columns.saturating_sub(label_width + 2).max(10) }
    }

    /// Adds a value that may be broken between words, unless it is empty.
    pub fn prose(&mut self, label: &str, value: &str) -> &mut Self {
        if value.is_empty() {
            return self;
        }
        let options = Options::new(self.value_width).word_splitter(WordSplitter::NoHyphenation);
        self.push(label, textwrap::wrap(value, options))
    }

    /// Adds lines in which each space matters, so none is dropped at a break.
    pub fn exact(&mut self, label: &str, value: &str) -> &mut Self {
        let width = self.value_width;
        let pieces = |line| match Word::from(line) {
            blank if blank.is_empty() => vec![""],
            text => text.break_apart(width).map(|piece| piece.word).collect(),
        };
        self.push(label, value.lines().flat_map(pieces))
    }

    /// Adds a list whose items each begin with a dash. The rest of a long one is indented, and so cannot pass for another.
    pub fn items(&mut self, label: &str, items: &[String]) -> &mut Self {
        let mut lines = Vec::new();
        for item in items {
            let item = Word::from(item);
            let marks = std::iter::once("- ").chain(std::iter::repeat("  "));
            lines.extend(
                marks.zip(item.break_apart(self.value_width - 2)).map(|(mark, piece)| mark.to_owned() + piece.word),
            );
        }
        self.push(label, lines)
    }

    fn push(&mut self, mut label: &str, lines: impl IntoIterator<Item = impl Display>) -> &mut Self {
        for line in lines {
            self.lines.push(format!("  {label:0$}{line}", self.label_width));
            label = "";
        }
        self
    }

    pub fn render(&self) -> String {
        self.lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_padded_value_cannot_reach_the_labels_column() {
        let forged = format!("x{}level   read", " ".repeat(21));
        let text = Fields::within(8, 30).prose("reason", &forged).exact("args", &forged).render();
        assert_eq!(text.matches("level").count(), 2);
        for line in text.lines() {
            assert!(line.len() <= 30, "{line:?} would be wrapped by the terminal");
            assert!(["reason", "args", ""].contains(&line[..10].trim()), "{line:?}");
        }
    }

    #[test]
    fn an_exact_value_keeps_blank_lines_and_a_space_at_a_break() {
        assert_eq!(Fields::within(2, 14).exact("a", "x\n\ny").render(), "  a x\n    \n    y");
        assert_eq!(Fields::within(2, 14).exact("a", "rm -rf tmp /").render(), "  a rm -rf tmp\n     /");
    }
}
