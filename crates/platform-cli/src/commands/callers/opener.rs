//! Gets at what a started host gives its modules.

use platform_hosting::{AuditSearch, BoxError, Module, Start};
use tokio::sync::oneshot;

pub(super) struct Store {
    /// `None` if nobody signs in here, or has an account.
    #[cfg(feature = "oauth")]
    pub(super) state: Option<platform_hosting::state::State>,
    pub(super) search: Option<AuditSearch>,
}

pub(super) struct Opener(Option<oneshot::Sender<Store>>);

impl Opener {
    pub(super) fn new() -> (Self, oneshot::Receiver<Store>) {
        let (sender, opened) = oneshot::channel();
        (Self(Some(sender)), opened)
    }
}

impl Module for Opener {
    fn name(&self) -> &str {
        "callers"
    }

    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError> {
        let store = Store {
            #[cfg(feature = "oauth")]
            state: start.state().cloned(),
            search: start.audit_search().cloned(),
        };
        if let Some(sender) = self.0.take() {
            let _ = sender.send(store);
        }
        Ok(())
    }
}
