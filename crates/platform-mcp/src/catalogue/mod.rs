//! What is exposed: the producers run, their tools are checked, and the rest is frozen.

mod built;
pub(crate) mod checks;
mod entry;
pub(crate) mod frozen;
mod joined;
mod producers;
pub(crate) mod search;
mod unexposed;
mod view;

pub(crate) use built::{Built, Needs};
pub(crate) use checks::{check_attribute, check_label};
pub(crate) use entry::Entry;
pub use frozen::ToolCatalogue;
pub(crate) use frozen::{Frozen, Listed};
pub(crate) use producers::Producers;
pub use unexposed::UnexposedTool;
pub use view::ToolView;
pub(crate) use view::{PATH, is_in};
