//! Where people answer: the console, Slack and Google Chat, and the card that they share with the terminal.
//! Each is a gRPC client of the sidecar, and nothing more.

pub mod arguments;
pub mod card;
pub mod change;
pub mod chat;
pub mod console;
pub mod diff;
pub mod effects;
pub mod google_chat;
pub mod report;
pub mod slack;
