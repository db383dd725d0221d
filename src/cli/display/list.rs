//! Approvals as a list, with enough of each call to tell it from the others.

use std::{
    collections::HashMap,
    io::{self, IsTerminal},
};

use chrono::{DateTime, Utc};
use sayso_core::digest::sha256_of_parts;
use textwrap::core::display_width;

use super::{
    approval::{effects_and_labels, others_awaited, row},
    escape, table,
};
use crate::{approvers::card::masked_arguments, proto::Approval};

/// The columns that the arguments get where no terminal sets a width.
const PIPED_WIDTH: usize = 120;
/// A narrower terminal wraps the lines, which is better than cutting all that tells them apart.
const NARROWEST: usize = 60;
const INDENT: &str = "        ";
/// The characters that are shown before the first one in which long arguments differ.
const CONTEXT_CHARS: usize = 10;

pub fn render(approvals: &[Approval], now: DateTime<Utc>) -> String {
    if io::stdout().is_terminal() {
        fitted(approvals, now, textwrap::termwidth().max(NARROWEST))
    } else {
        one_line_each(approvals, now)
    }
}

/// For scripts. Each of the last four columns is there only if some approval has something for it.
fn one_line_each(approvals: &[Approval], now: DateTime<Utc>) -> String {
    let cells = |(approval, arguments): (&Approval, String)| {
        let [id, code, state, left, tool, requester, conversation] = row(approval, now);
        let [effects, labels] = effects_and_labels(approval);
        let awaited = others_awaited(approval).map(|people| escape::word(&people)).unwrap_or_default();
        [id, code, state, left, tool, requester, conversation, effects, labels, awaited, arguments]
    };
    let rows: Vec<_> = approvals.iter().zip(arguments(approvals, PIPED_WIDTH)).map(cells).collect();
    let mut titles = [
        "ID",
        "CODE",
        "STATE",
        "LEFT",
        "TOOL",
        "REQUESTER",
        "CONVERSATION",
        "EFFECTS",
        "LABELS",
        "AWAITS",
        "ARGUMENTS",
    ];
    for (column, title) in titles.iter_mut().enumerate() {
        if rows.iter().all(|row| row[column].is_empty()) {
            *title = "";
        }
    }
    table(titles, rows.into_iter())
}

/// For a person. The code stands for the id, and the call is described below its row.
fn fitted(approvals: &[Approval], now: DateTime<Utc>, columns: usize) -> String {
    let cells = |approval| {
        let [_, rest @ ..] = row(approval, now);
        rest
    };
    let table = table(["CODE", "STATE", "LEFT", "TOOL", "REQUESTER", "CONVERSATION"], approvals.iter().map(cells));
    let mut rows = table.lines();
    let mut lines = Vec::from_iter(rows.next().map(str::to_owned));
    let width = columns - INDENT.len();
    for ((approval, row), arguments) in approvals.iter().zip(rows).zip(arguments(approvals, width)) {
        let [effects, labels] = effects_and_labels(approval);
        let awaited = others_awaited(approval).map(|people| format!("waiting for {}", escape::text(&people)));
        let details = [effects, arguments, labels];
        lines.push(cut(row, columns));
        lines.extend(details.iter().filter(|text| !text.is_empty()).map(|text| INDENT.to_owned() + &cut(text, width)));
        lines.extend(awaited.map(|awaited| textwrap::indent(&textwrap::fill(&awaited, width), INDENT)));
    }
    lines.join("\n")
}

fn arguments(approvals: &[Approval], width: usize) -> Vec<String> {
    let text = |approval: &Approval| match masked_arguments(approval) {
        "{}" => String::new(),
        "" => "(too long to list; see `sayso approvals show`)".to_owned(),
        arguments => escape::text(arguments).into_owned(),
    };
    excerpts(&approvals.iter().map(text).collect::<Vec<_>>(), width)
}

/// Cuts each text to `width`, so that texts that differ still do. Those that would look the same skip ahead to where
/// they part, and if that is not enough they end in a digest.
fn excerpts(texts: &[String], width: usize) -> Vec<String> {
    let mut shown: Vec<_> = texts.iter().map(|text| cut(text, width)).collect();
    for group in confusable(texts, &shown) {
        let first = &texts[group[0]];
        let shared = |index: &usize| first.bytes().zip(texts[*index].bytes()).take_while(|(a, b)| a == b).count();
        let parting = first.floor_char_boundary(group.iter().map(shared).min().unwrap_or_default());
        let start = first[..parting].char_indices().nth_back(CONTEXT_CHARS - 1).map_or(0, |(start, _)| start);
        let head = cut(first, width / 3);
        for index in group {
            shown[index] = head.clone() + &cut(&texts[index][start..], width - width / 3);
        }
    }
    for index in confusable(texts, &shown).concat() {
        let digest = format!(" #{:.8}", sha256_of_parts([texts[index].as_str()]));
        shown[index] = cut(&shown[index], width - digest.len()) + &digest;
    }
    shown
}

/// Returns the indexes of each group of texts that are shown alike and are not all the same.
fn confusable(texts: &[String], shown: &[String]) -> Vec<Vec<usize>> {
    let mut groups = HashMap::<&str, Vec<usize>>::new();
    for (index, excerpt) in shown.iter().enumerate() {
        groups.entry(excerpt).or_default().push(index);
    }
    groups.into_values().filter(|group| group.iter().any(|index| texts[*index] != texts[group[0]])).collect()
}

/// Keeps what fits in `width` columns, with an ellipsis if that is not all. A combining mark counts as a column, so
/// that the result is short in bytes too.
fn cut(text: &str, width: usize) -> String {
    let mut used = 0;
    let mut end = 0;
    for (start, character) in text.char_indices() {
        if used < width {
            end = start;
        }
        used += display_width(character.encode_utf8(&mut [0; 4])).max(1);
        if used > width {
            return format!("{}…", &text[..end]);
        }
    }
    text.to_owned()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn long_texts_skip_to_where_they_part() {
        let texts = ["3", "5", "5"].map(|count| format!("{} replicas={count}", "x".repeat(100)));
        assert_eq!(excerpts(&texts, 30), ["3", "5", "5"].map(|count| format!("xxxxxxxxx… replicas={count}")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn texts_that_differ_look_different_and_fit(
            marks in prop::collection::vec(prop::collection::vec("[a語誤]?", 0..4), 0..8),
            filler in "x{0,70}|語{0,70}",
        ) {
            let texts: Vec<_> = marks.iter().map(|marks| filler.clone() + &marks.join(&filler)).collect();
            let shown = excerpts(&texts, NARROWEST - INDENT.len());
            prop_assert_eq!(HashSet::<&String>::from_iter(&shown).len(), HashSet::<&String>::from_iter(&texts).len());
            prop_assert!(shown.iter().all(|text| display_width(text) <= NARROWEST - INDENT.len()));
        }
    }
}
