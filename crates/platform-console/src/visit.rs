//! One request, as the pages read it.
//!
//! Every link and redirect is relative, so the pages work under any name and behind any prefix.

use std::time::Duration;

use cookie::Cookie;
use http::{StatusCode, header::COOKIE, request::Parts};
use http_body_util::{BodyExt, Limited};
use platform_hosting::web::{Body, Site};
use url::form_urlencoded;

use crate::response::Problem;

const MAX_FORM_BYTES: usize = 16 << 10;
const FORM_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Visit {
    pub(crate) site: Site,
    pub(crate) head: Parts,
    pub(crate) query: Fields,
}

/// Those of a query or a form. An empty one counts as absent.
#[derive(Clone, Default)]
pub(crate) struct Fields(Vec<(String, String)>);

impl Visit {
    pub(crate) fn new(site: Site, head: Parts) -> Self {
        let query = Fields::parse(head.uri.query().unwrap_or_default().as_bytes());
        Self { site, head, query }
    }

    /// A link from here to a page, such as `trail?tool=x`.
    pub(crate) fn link(&self, page: &str) -> String {
        match self.site.path().matches('/').count() {
            0 => format!("console/{page}"),
            1 => format!("./{page}"),
            depth => "../".repeat(depth - 1) + page,
        }
    }

    /// This page, as [`link`](Self::link) takes it.
    pub(crate) fn page(&self) -> String {
        self.query.after(self.site.path().trim_start_matches('/'))
    }

    pub(crate) fn cookie(&self, name: &str) -> Option<String> {
        let lines = self.head.headers.get_all(COOKIE).into_iter();
        let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()));
        let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
        cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
    }
}

impl Fields {
    fn parse(encoded: &[u8]) -> Self {
        let all = form_urlencoded::parse(encoded).into_owned();
        Self(all.filter(|(_, value)| !value.trim().is_empty()).collect())
    }

    pub(crate) async fn of_form(body: Body) -> Result<Self, Problem> {
        let reading = Limited::new(body, MAX_FORM_BYTES).collect();
        match tokio::time::timeout(FORM_TIMEOUT, reading).await {
            Ok(Ok(form)) => Ok(Self::parse(&form.to_bytes())),
            _ => Err(Problem::new(
                StatusCode::BAD_REQUEST,
                "The form did not arrive",
                "It was too large or too slow, and nothing was changed. Go back and send it again.",
            )),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With this value in place of any other of its name.
    pub(crate) fn with(&self, name: &str, value: &str) -> Self {
        let mut fields = self.without(name);
        fields.0.push((name.to_owned(), value.to_owned()));
        fields
    }

    pub(crate) fn without(&self, name: &str) -> Self {
        Self(self.0.iter().filter(|(key, _)| key != name).cloned().collect())
    }

    /// `page`, with these as its query.
    pub(crate) fn after(&self, page: &str) -> String {
        if self.0.is_empty() {
            return page.to_owned();
        }
        format!(
            "{page}?{}",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
        )
    }
}

/// `page`, with one field as its query.
pub(crate) fn page_with(page: &str, name: &str, value: &str) -> String {
    Fields::default().with(name, value).after(page)
}
