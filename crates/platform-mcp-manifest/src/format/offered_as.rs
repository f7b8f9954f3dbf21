#[derive(Default)]
pub(crate) enum OfferedAs {
    #[default]
    Tool,
    Resource {
        /// `None` for one that is left to its server.
        uri: Option<String>,
        media_type: Option<String>,
    },
    Prompt,
}
