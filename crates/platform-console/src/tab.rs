#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tab {
    Approvals,
    Callers,
    Access,
    Trail,
    Accounts,
    Own,
}

impl Tab {
    pub(crate) fn page(self) -> &'static str {
        match self {
            Self::Approvals => "approvals",
            Self::Callers => "callers",
            Self::Access => "access",
            Self::Trail => "trail",
            Self::Accounts => "accounts",
            Self::Own => "me",
        }
    }

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Approvals => "Approvals",
            Self::Callers => "Callers",
            Self::Access => "Access",
            Self::Trail => "Trail",
            Self::Accounts => "Accounts",
            Self::Own => "You",
        }
    }
}
