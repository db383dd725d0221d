//! Reads each input as a shell command, as a program's arguments, and as SQL in each dialect. None of it is run.

#![no_main]

use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use rustix::time::{ClockId, clock_gettime};
use sayso_core::{
    call::{Json, Labels},
    content::{Argv, ContentArguments, Dialect, Programs, Sql},
};

/// For one reading in this instrumented build. It is processor time, so that a busy machine causes no finding.
const MOST_TIME: Duration = Duration::from_secs(1);

fuzz_target!(init: Programs::prepare(), |text: &str| {
    let words = text.split(' ').map(|word| Json::String(word.into())).collect();
    let args = Json::Object(Box::new([("text".into(), Json::String(text.into())), ("words".into(), Json::Array(words))]));
    let labels = [("cwd", "/home/you/app"), ("project", "/home/you/app"), ("home", "/home/you")];
    let labels: Labels = labels.into_iter().map(|(name, path)| (name.into(), path.into())).collect();
    for reading in readings() {
        let start = processor_time();
        reading.read(&args, &labels, None, &Programs::default());
        let taken = processor_time() - start;
        assert!(taken <= MOST_TIME, "{reading:?} took {taken:?}");
    }
});

fn readings() -> [ContentArguments; 6] {
    let argv = |argument: &str| ContentArguments {
        argv: Some(Argv { argument: argument.into(), program: None }),
        ..Default::default()
    };
    let sql = |dialect| ContentArguments { sql: Some(Sql { argument: "text".into(), dialect }), ..Default::default() };
    [
        ContentArguments { shell: Some("text".into()), ..Default::default() },
        argv("text"),
        argv("words"),
        sql(Dialect::Postgres),
        sql(Dialect::Mysql),
        sql(Dialect::Sqlite),
    ]
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("the clock is not negative")
}
