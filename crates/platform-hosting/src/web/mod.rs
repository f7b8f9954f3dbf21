//! The host's HTTP side, for modules with routes and for products that mount it.

mod body;
pub(crate) mod health;
mod or;
mod origin;
mod protection;
mod response;
pub(crate) mod router;
mod routes;
mod service;
mod site;

pub use crate::urls::is_loopback;
pub use body::Body;
pub(crate) use health::HealthCheck;
pub use or::HostOr;
pub(crate) use protection::Protection;
pub use response::json_response;
pub(crate) use response::{not_found, refusal};
pub(crate) use router::{CurrentRouter, Router};
pub(crate) use routes::{Route, SideRoute};
pub use service::HostService;
pub use site::Site;
