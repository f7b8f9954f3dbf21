use std::{any::Any, collections::BTreeMap, fmt, panic::RefUnwindSafe, sync::Arc};

use crate::CallerId;

/// Who is calling: a subject, as vouched for by an issuer. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Principal(Arc<Claims>);

#[derive(Clone, PartialEq, Eq)]
struct Claims {
    id: CallerId,
    groups: Vec<String>,
    scopes: Vec<String>,
    attributes: BTreeMap<String, String>,
    attachments: Attachments,
}

/// They are no part of who the caller is, so they are neither compared nor shown.
#[derive(Clone, Default)]
struct Attachments(Vec<Arc<dyn Any + Send + Sync + RefUnwindSafe>>);

impl PartialEq for Attachments {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Attachments {}

/// An attribute may be a secret, so only its name is shown.
impl fmt::Debug for Claims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Claims")
            .field("issuer", &self.id.issuer())
            .field("subject", &self.id.subject())
            .field("groups", &self.groups)
            .field("scopes", &self.scopes)
            .field("attributes", &self.attributes.keys())
            .finish_non_exhaustive()
    }
}

impl Principal {
    /// The issuer of whoever started the process: stdio and `platform call`.
    pub const LOCAL: &str = "local";
    /// The issuer of HTTP callers when no authenticator is configured.
    pub const ANONYMOUS: &str = "anonymous";
    /// The issuer of callers who present an API key.
    pub const API_KEY: &str = "api-key";

    /// The attribute that is also a part of who a caller is.
    pub const TENANT: &str = "tenant";

    /// A caller with no groups and no scopes.
    pub fn new(issuer: impl Into<String>, subject: impl Into<String>) -> Self {
        Self(Arc::new(Claims {
            id: CallerId::new(issuer.into(), subject.into()),
            groups: Vec::new(),
            scopes: Vec::new(),
            attributes: BTreeMap::new(),
            attachments: Attachments::default(),
        }))
    }

    /// The caller on stdio. Issuer and subject are both `local`.
    pub fn local() -> Self {
        Self::new(Self::LOCAL, Self::LOCAL)
    }

    /// The caller on HTTP with no authenticator. Issuer and subject are both `anonymous`.
    pub fn anonymous() -> Self {
        Self::new(Self::ANONYMOUS, Self::ANONYMOUS)
    }

    /// Adds groups that the issuer says the subject is in.
    #[must_use]
    pub fn with_groups(mut self, groups: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.0).groups.extend(groups.into_iter().map(Into::into));
        self
    }

    /// Adds scopes that the credential carries.
    #[must_use]
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.0).scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Sets something that the issuer says of the caller, such as their tenant. A blank value is none.
    #[must_use]
    pub fn with_attribute(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let claims = Arc::make_mut(&mut self.0);
        let (name, value) = (name.into(), value.into());
        let is_blank = value.trim().is_empty();
        if name == Self::TENANT {
            claims.id.set_tenant((!is_blank).then(|| value.clone()));
        }
        if is_blank {
            claims.attributes.remove(&name);
        } else {
            claims.attributes.insert(name, value);
        }
        self
    }

    /// Whether configuration may give an attribute this name: it has only letters, digits, `_` and
    /// `-`, and is neither `subject` nor `issuer`.
    pub fn is_attribute_name(name: &str) -> bool {
        !["", "subject", "issuer"].contains(&name)
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    }

    /// Carries a value from the authenticator to whoever serves this request. Only code that can
    /// name its type can read it. It takes no part in equality, and `Debug` does not show it.
    #[must_use]
    pub fn with_attachment<T: Any + Send + Sync + RefUnwindSafe>(mut self, value: T) -> Self {
        Arc::make_mut(&mut self.0).attachments.0.push(Arc::new(value));
        self
    }

    /// The latest [attachment](Self::with_attachment) of this type.
    pub fn attachment<T: Any>(&self) -> Option<&T> {
        self.0.attachments.0.iter().rev().find_map(|value| (&**value as &dyn Any).downcast_ref())
    }

    /// Who vouches for the subject.
    pub fn issuer(&self) -> &str {
        self.0.id.issuer()
    }

    /// Who they are, apart from what their credential gives them.
    pub fn id(&self) -> &CallerId {
        &self.0.id
    }

    /// The caller's name, unique only within its issuer.
    pub fn subject(&self) -> &str {
        self.0.id.subject()
    }

    /// The attribute of this name.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.0.attributes.get(name).map(String::as_str)
    }

    /// The name and the value of each attribute, sorted by name.
    pub fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.attributes.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The attribute `tenant`. The same subject in another tenant is another caller.
    pub fn tenant(&self) -> Option<&str> {
        self.0.id.tenant()
    }

    /// What `{caller.NAME}` stands for: the subject, the issuer or an attribute.
    pub fn placeholder(&self, name: &str) -> Option<&str> {
        match name {
            "subject" => Some(self.subject()),
            "issuer" => Some(self.issuer()),
            attribute => self.attribute(attribute),
        }
    }

    /// The caller's groups.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.0.groups.iter().map(String::as_str)
    }

    /// The scopes of the credential that came with this request.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.0.scopes.iter().map(String::as_str)
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.issuer().escape_debug(), self.subject().escape_debug())
    }
}
