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
