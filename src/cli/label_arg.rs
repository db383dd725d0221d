//! The `--label` flag of the commands that make checks.

use anyhow::{Context, Result, ensure};
use sayso_core::call::Labels;

#[derive(clap::Args)]
pub struct LabelArg {
    /// Text to attach, such as ticket=CHG-12. `cwd`, `project` and `home` say where paths start. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse)]
    label: Vec<(String, String)>,
}

impl LabelArg {
    pub fn labels(&self) -> Result<Labels> {
        let mut labels = Labels::new();
        for (name, value) in &self.label {
            ensure!(labels.insert(name.clone(), value.clone()).is_none(), "--label {name:?} is given twice");
        }
        Ok(labels)
    }
}

fn parse(typed: &str) -> Result<(String, String)> {
    let (name, value) = typed.split_once('=').context("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
