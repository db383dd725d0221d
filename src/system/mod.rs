//! What the other folders need of the machine: its clock, threads, files and network.

pub mod clock;
pub mod notification;
pub mod process;
pub mod secret_file;
pub mod signals;
pub mod stall;
pub mod state_dir;
pub mod threads;
pub mod tls;
pub mod web;
