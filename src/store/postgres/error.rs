//! Turns the driver's errors into the store's. Only this file tells a mistake in the settings from an outage.

use std::{error::Error as _, io};

use rustls::CertificateError::{NotValidForName, Other, UnknownIssuer};
use tokio_postgres::{Error, error::SqlState};

use crate::store::StoreError;

/// The class of SQLSTATEs with which the server refuses a login.
const INVALID_AUTHORIZATION_CLASS: &str = "28";

/// These say that a right is lacking, or that the database or a part of its schema is not there.
const MISCONFIGURATION_CODES: [SqlState; 6] = [
    SqlState::INSUFFICIENT_PRIVILEGE,
    SqlState::INVALID_CATALOG_NAME,
    SqlState::INVALID_SCHEMA_NAME,
    SqlState::UNDEFINED_TABLE,
    SqlState::UNDEFINED_COLUMN,
    SqlState::UNDEFINED_FUNCTION,
];

/// These codes do not name a cause. PgBouncer, for one, sends the first for a wrong password and for an outage alike.
const GENERIC_CODES: [SqlState; 5] = [
    SqlState::PROTOCOL_VIOLATION,
    SqlState::INTERNAL_ERROR,
    SqlState::SYSTEM_ERROR,
    SqlState::INVALID_PARAMETER_VALUE,
    SqlState::UNDEFINED_OBJECT,
];

/// Under a generic code, only the message shows that the settings are wrong.
const SERVER_PHRASES: [&str; 7] = [
    "authentication failed",
    "pg_hba.conf",
    "does not exist",
    "no such database",
    "no such user",
    "permission denied",
    "certificate",
];

/// The driver reports these two as plain strings, and keeps the kinds of its errors private.
const DRIVER_PHRASES: [&str; 2] = ["password missing", "does not support TLS"];

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        let variant = if is_misconfiguration(&error) { Self::Misconfigured } else { Self::Failed };
        variant(format!("the database failed: {}", describe(error)))
    }
}

/// Leaves out the server's details, because they can quote a row.
pub fn describe(error: Error) -> String {
    match error.as_db_error() {
        Some(reported) => format!("{} (SQLSTATE {})", reported.message(), reported.code().code()),
        None => {
            let advice = match tls_failure(&error) {
                Some(rustls::Error::InvalidCertificate(UnknownIssuer)) => {
                    "; Sayso always verifies, so give its CA as sslrootcert"
                }
                Some(rustls::Error::InvalidCertificate(NotValidForName)) => {
                    "; it names another host, which sslmode=verify-ca allows with an sslrootcert"
                }
                Some(rustls::Error::InvalidCertificate(Other(_))) => "; give it, or its CA, as sslrootcert",
                _ => "",
            };
            format!("{:#}{advice}", anyhow::Error::from(error))
        }
    }
}

fn tls_failure(error: &Error) -> Option<&rustls::Error> {
    error.source()?.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()
}

/// Whether the error will recur until someone changes the settings or the database.
pub fn is_misconfiguration(error: &Error) -> bool {
    let mentions = |text: &str, phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    if let Some(reported) = error.as_db_error() {
        let code = reported.code();
        return code.code().starts_with(INVALID_AUTHORIZATION_CLASS)
            || MISCONFIGURATION_CODES.contains(code)
            || (GENERIC_CODES.contains(code) && mentions(reported.message(), &SERVER_PHRASES));
    }
    let Some(cause) = error.source() else { return false };
    matches!(tls_failure(error), Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented))
        || mentions(&cause.to_string(), &DRIVER_PHRASES)
}
