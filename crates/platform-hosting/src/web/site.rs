//! The host's own address, for links to its pages.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::options::HostSettings;

/// Where a request for a [page](crate::Declare::pages) came to.
#[derive(Clone, Debug)]
pub struct Site {
    pub(super) url: String,
    pub(super) path: String,
}

impl Site {
    /// The host's URL, with no final slash: `public_url` if that is set, or else what the request names.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// What follows the pages' own path in the request's. It is empty, or begins with a slash.
    pub fn path(&self) -> &str {
        &self.path
    }
}

/// The host's URL outside any request: `public_url`, or else the address that it listens on.
#[derive(Clone)]
pub(crate) struct OwnUrl {
    public: Option<String>,
    direct: Arc<Mutex<String>>,
}

impl OwnUrl {
    /// A host that never listens, such as one on stdio, points to another with its configuration.
    pub(crate) fn of(settings: &HostSettings) -> Self {
        let direct = Arc::new(Mutex::new(format!("http://{}", settings.listen)));
        Self { public: settings.public_url.clone(), direct }
    }

    /// It is empty for a host that is mounted, and cannot know.
    pub(crate) fn set_direct(&self, url: String) {
        *self.direct.lock() = url;
    }

    pub(crate) fn get(&self) -> String {
        let direct = || self.direct.lock().clone();
        self.public.clone().unwrap_or_else(direct)
    }
}
