#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tab {
    Approvals,
    Access,
    Trail,
}

impl Tab {
    pub(crate) fn page(self) -> &'static str {
        match self {
            Self::Approvals => "approvals",
            Self::Access => "access",
            Self::Trail => "trail",
        }
    }

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Approvals => "Approvals",
            Self::Access => "Access",
            Self::Trail => "Trail",
        }
    }
}
