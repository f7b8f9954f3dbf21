#![doc = include_str!("../README.md")]

mod child;
mod confinement;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod guarded;
mod installation;
#[cfg(target_os = "linux")]
mod linux;
mod orphans;
mod program;
mod proxy;
mod refusal;
mod sandbox;
mod scratch;
mod shortage;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(target_os = "linux")]
use linux as kernel;
#[cfg(not(target_os = "linux"))]
use unsupported as kernel;

pub use child::Child;
pub use confinement::{Confinement, Overreach};
pub use installation::installation_of;
pub use orphans::reap_orphans;
pub use program::Program;
pub use refusal::{Refusal, Witness};
pub use sandbox::{Host, InvalidHost, Network, Sandbox};
pub use shortage::is_shortage;
