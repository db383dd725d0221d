//! With `SAYSO_TEST_STORE` set, as `scripts/with-postgres` does, every sidecar gets a new database as its authority.

use super::block_on;

pub fn in_a_fleet() -> bool {
    std::env::var_os("SAYSO_TEST_STORE").is_some()
}

pub fn new_database() -> Option<String> {
    let cluster = std::env::var("SAYSO_TEST_STORE").ok()?;
    let name = format!("test_{}", uuid::Uuid::now_v7().simple());
    block_on(async {
        let (client, connection) =
            tokio_postgres::connect(&format!("{cluster}/postgres"), tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        client.batch_execute(&format!("create database {name}")).await.unwrap();
    });
    Some(format!("{cluster}/{name}"))
}
