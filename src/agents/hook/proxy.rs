//! A server's definition that starts `sayso mcp`, and the sidecar which that proxy would ask.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use crate::{client::Address, system::state_dir::StateDir};

/// The variables that choose a sidecar. The first one that is set wins.
const VARIABLES: [&str; 5] = ["SAYSO_ADDRESS", "SAYSO_SOCKET", "SAYSO_STATE_DIR", "XDG_STATE_HOME", "HOME"];
const FLAGS: [&str; 2] = ["--address", "--state-dir"];

/// How an agent starts an MCP server.
#[derive(Clone, Default)]
pub struct ServerCommand {
    pub program: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl ServerCommand {
    /// Whether it starts the proxy, and that proxy asks the sidecar at `address`.
    pub fn is_proxy_for(&self, address: &Address) -> bool {
        let words: Vec<_> = self.args.iter().map(String::as_str).take_while(|word| *word != "--").collect();
        // An agent may expand a variable into any flag.
        let is_literal = words.iter().all(|word| !word.contains('$'));
        let places = self.places(&words);
        words.first() == Some(&"mcp")
            && is_literal
            && self.is_this_binary()
            && !places.is_empty()
            && places.iter().all(|place| place.as_ref() == Some(address))
    }

    /// Each sidecar that the definition names. If it names none, this is the one that the agent's own variables name.
    fn places(&self, words: &[&str]) -> Vec<Option<Address>> {
        let joined = words.iter().filter_map(|word| word.split_once('='));
        let flags =
            words.windows(2).map(|pair| (pair[0], pair[1])).chain(joined).filter(|(name, _)| FLAGS.contains(name));
        let variables = VARIABLES.into_iter().filter_map(|name| Some((name, self.env.get(name)?.as_str())));
        let named: Vec<_> = flags.chain(variables).map(|(name, value)| place(name, value)).collect();
        if !named.is_empty() {
            return named;
        }
        let inherited = |name| Some(place(name, &env::var(name).ok().filter(|value| !value.is_empty())?));
        VARIABLES.into_iter().find_map(inherited).into_iter().collect()
    }

    /// A program of the same name is not enough.
    fn is_this_binary(&self) -> bool {
        let program = if self.program.contains('/') {
            Some(PathBuf::from(&self.program)).filter(|path| path.is_absolute())
        } else {
            let folders = self.env.get("PATH").cloned().or_else(|| env::var("PATH").ok()).unwrap_or_default();
            env::split_paths(&folders).map(|folder| folder.join(&self.program)).find(|path| path.is_file())
        };
        let own = env::current_exe().and_then(|path| path.canonicalize());
        program.and_then(|path| path.canonicalize().ok()).is_some_and(|program| own.is_ok_and(|own| own == program))
    }
}

/// The sidecar that a flag or a variable leads to.
fn place(name: &str, value: &str) -> Option<Address> {
    let path = Path::new(value);
    let socket = match name {
        "--address" | "SAYSO_ADDRESS" => return Address::parse(value).ok(),
        "SAYSO_SOCKET" => path.to_owned(),
        "XDG_STATE_HOME" => StateDir(path.join("sayso")).socket(),
        "HOME" => StateDir(path.join(".local/state/sayso")).socket(),
        _ => StateDir(path.to_owned()).socket(),
    };
    Some(Address::Socket(socket))
}
