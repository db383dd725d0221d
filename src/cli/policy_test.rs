//! `sayso policy test`

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;

use super::{
    Exit,
    display::{BAD, Fields, GOOD, WAITING, escape, output, paint, progress},
};
use crate::authoring::test_runner::{self, CaseResult, Failure, SuiteResult};

#[derive(clap::Args)]
pub struct Args {
    /// Files of cases. For a policy x.yaml, the x.test.yaml beside it
    #[arg(value_name = "FILE", default_value = "policy.test.yaml")]
    files: Vec<PathBuf>,
    /// Also write the results here, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let mut suites = Vec::new();
    for file in args.files {
        let spinner = progress("testing");
        let suite = test_runner::run(&file).await?;
        drop(spinner);
        if json {
            output::print_json(&json!(suite))?
        } else {
            output::print(&render(&suite))?
        }
        suites.push(suite);
    }
    if let Some(path) = args.junit {
        let xml = Report::new("sayso policy test").add_test_suites(suites.iter().map(junit)).to_string()?;
        fs::write(&path, xml).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(if suites.iter().flat_map(|suite| &suite.cases).all(|case| case.failures.is_empty()) {
        Exit::Ok
    } else {
        Exit::Refused
    })
}

fn details(file: &str, failure: &Failure) -> String {
    let mut fields = Fields::new(10);
    let place = format!("{file}:{}: {}", failure.line, failure.about);
    for (label, text) in
        [("at", &place), ("expected", &failure.expected), ("actual", &failure.actual), ("because", &failure.because)]
    {
        fields.prose(label, &escape::text(text));
    }
    fields.render()
}

fn render(SuiteResult { file, cases, unreached_rules }: &SuiteResult) -> String {
    let failed: Vec<_> = cases.iter().filter(|case| !case.failures.is_empty()).collect();
    let mut lines = Vec::new();
    for case in &failed {
        lines.push(format!("{} {}", paint(BAD, "FAIL"), escape::text(&case.name)));
        lines.extend(case.failures.iter().map(|failure| details(file, failure) + "\n"));
    }
    let mark = if failed.is_empty() { paint(GOOD, "ok:") } else { paint(BAD, "failed:") };
    lines.push(format!(
        "{mark} {} of {} cases pass in {}",
        cases.len() - failed.len(),
        cases.len(),
        escape::text(file)
    ));
    if !unreached_rules.is_empty() {
        lines.push(format!("{} {}", paint(WAITING, "no case reached:"), escape::text(&unreached_rules.join(", "))));
    }
    lines.join("\n")
}

fn junit(suite: &SuiteResult) -> TestSuite {
    let case = |case: &CaseResult| {
        let Some(first) = case.failures.first() else {
            return TestCase::new(&*escape::text(&case.name), TestCaseStatus::success());
        };
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(&*escape::text(&format!("expected {}, got {}", first.expected, first.actual)));
        status.set_description(
            case.failures.iter().map(|failure| details(&suite.file, failure)).collect::<Vec<_>>().join("\n\n"),
        );
        TestCase::new(&*escape::text(&case.name), status)
    };
    let mut xml = TestSuite::new(suite.file.as_str());
    xml.add_test_cases(suite.cases.iter().map(case));
    xml
}
