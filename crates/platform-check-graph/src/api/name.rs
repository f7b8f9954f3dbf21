use syn::ext::IdentExt;

#[derive(Clone, Default)]
pub(super) struct Name {
    /// Written with a leading `::`.
    pub(super) global: bool,
    pub(super) segments: Vec<String>,
}

impl From<&syn::Path> for Name {
    fn from(path: &syn::Path) -> Self {
        let segments = path.segments.iter().map(|segment| segment.ident.unraw().to_string());
        Self { global: path.leading_colon.is_some(), segments: segments.collect() }
    }
}
