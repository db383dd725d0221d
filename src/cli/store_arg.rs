//! The flags that name a fleet's database.

use std::path::PathBuf;

use crate::store::postgres::Target;

#[derive(clap::Args)]
pub struct StoreArg {
    /// A fleet's database, as postgres://USER@HOST[,HOST...]/DATABASE[?sslrootcert=FILE] [default: none]
    // Parsed later, since clap's errors would quote a password.
    #[arg(long, env = "SAYSO_STORE", value_name = "URL", hide_env_values = true)]
    store: Option<String>,
    /// A file that holds that user's password. It is read again for each connection
    #[arg(long, env = "SAYSO_STORE_PASSWORD_FILE", value_name = "FILE", requires = "store")]
    store_password_file: Option<PathBuf>,
}

impl StoreArg {
    pub fn target(&self) -> anyhow::Result<Option<Target>> {
        self.store.as_ref().map(|url| Target::parse(url, self.store_password_file.clone())).transpose()
    }
}
