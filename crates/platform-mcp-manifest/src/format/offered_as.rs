#[derive(Default)]
pub(crate) enum OfferedAs {
    #[default]
    Tool,
    Resource {
        uri: String,
        media_type: Option<String>,
    },
    Prompt,
}
