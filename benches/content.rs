//! How many shell commands are reads, and what reading one adds to a decision.
//!
//!     cargo bench --profile dist --bench content < commands.jsonl
//!
//! Each line is a JSON string: one command, as typed in the project `/home/you/app`. None is run.
#![cfg(test)]

use std::{collections::BTreeMap, hint::black_box, io, path::Path, time::Instant};

use sayso_core::{
    call::{Declared, Json, Labels, Person, Subject},
    policy::{Policy, Question, Sources},
    time::Time,
};

const ROUNDS: usize = 21;

fn main() {
    let policy = Policy::load(Path::new("benches/content.yaml"), &mut Sources::default()).unwrap();
    let labels = [("cwd", "/home/you/app"), ("project", "/home/you/app"), ("home", "/home/you")];
    let labels: Labels = labels.into_iter().map(|(name, path)| (name.into(), path.into())).collect();
    let person = Person::named(Subject::new("you@example.com").unwrap());
    let mut kinds = BTreeMap::<_, usize>::new();
    let mut added = Vec::new();
    for line in io::stdin().lines() {
        let args = format!(r#"{{"command": {}}}"#, line.unwrap());
        let question = Question {
            resolved: None,
            conversation: "c",
            marks: &Default::default(),
            agent: "default",
            tool: "Bash",
            args: &Json::parse_args(&args).unwrap(),
            labels: &labels,
            agent_path: &[],
            declared: &Declared::default(),
            autonomy_cap: None,
            requester: Ok(Some(&person)),
            resumes: false,
            freezes: &[],
            now: Time::UNIX_EPOCH,
        };
        *kinds.entry(policy.decide(&question).content.kind).or_default() += 1;
        added.push(microseconds(&policy, &question) - microseconds(&policy, &Question { tool: "Unread", ..question }));
    }
    added.sort_by(f64::total_cmp);
    println!("{} commands", added.len());
    for (kind, count) in kinds {
        println!("{:5.1}% {kind}", 100.0 * count as f64 / added.len() as f64);
    }
    for percentile in [50, 90, 99, 100] {
        println!("p{percentile} adds {:.1} µs", added[(added.len() - 1) * percentile / 100]);
    }
}

/// The median time of a decision.
fn microseconds(policy: &Policy, question: &Question<'_>) -> f64 {
    let mut times = [(); ROUNDS].map(|()| {
        let began = Instant::now();
        black_box(policy.decide(black_box(question)));
        began.elapsed()
    });
    times.sort();
    times[ROUNDS / 2].as_secs_f64() * 1e6
}
