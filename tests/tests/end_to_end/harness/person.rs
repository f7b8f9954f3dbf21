//! Somebody at the console, with just enough of a browser to see what is on the wire.

use reqwest::{
    blocking::{Client, RequestBuilder},
    header::HeaderMap,
    redirect::Policy,
};

use super::Server;

#[derive(Clone)]
pub(crate) struct Person {
    http: Client,
    url: String,
    pub(crate) origin: String,
    pub(crate) cookie: String,
}

pub(crate) struct Page {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) html: String,
}

impl Page {
    pub(crate) fn of(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        let status = response.status().as_u16();
        Self { status, headers: response.headers().clone(), html: response.text().unwrap() }
    }

    #[track_caller]
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("{}", self.html)).to_str().unwrap()
    }

    /// What is between its tags.
    pub(crate) fn text(&self) -> String {
        self.html.split('<').filter_map(|part| Some(part.split_once('>')?.1)).collect()
    }

    /// What a browser would send back.
    pub(crate) fn cookies(&self) -> String {
        let lines = self.headers.get_all("set-cookie").iter();
        let pairs = lines.filter_map(|line| line.to_str().unwrap().split(';').next());
        Vec::from_iter(pairs.filter(|pair| !pair.ends_with('='))).join("; ")
    }
}

impl Server {
    pub(crate) fn stranger(&self) -> Person {
        let http = Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none());
        Person {
            http: http.build().unwrap(),
            url: self.url(""),
            origin: self.url(""),
            cookie: String::new(),
        }
    }

    /// Signed in with `key-of-NAME-in-person`.
    #[track_caller]
    pub(crate) fn person(&self, name: &str) -> Person {
        let stranger = self.stranger();
        let page = stranger.post("sign-in", &[("key", &format!("key-of-{name}-in-person"))]);
        assert_eq!(page.status, 303, "{}", page.text());
        Person::with(&stranger, page.cookies())
    }
}

impl Person {
    pub(crate) fn with(&self, cookie: String) -> Self {
        Self { cookie, ..self.clone() }
    }

    /// The same browser, by way of the proxy at `url`.
    pub(crate) fn through(self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self }
    }

    /// The same browser, at another replica.
    pub(crate) fn at(&self, server: &Server) -> Self {
        server.stranger().with(self.cookie.clone())
    }

    pub(crate) fn request(&self, method: &str, page: &str) -> RequestBuilder {
        let url = format!("{}/console/{page}", self.url);
        self.http.request(method.parse().unwrap(), url).header("cookie", &self.cookie)
    }

    pub(crate) fn get(&self, page: &str) -> Page {
        Page::of(self.request("GET", page))
    }

    pub(crate) fn post(&self, page: &str, form: &[(&str, &str)]) -> Page {
        let mut request = self.request("POST", page).form(form);
        if !self.origin.is_empty() {
            request = request.header("origin", &self.origin);
        }
        Page::of(request)
    }

    /// The status of the answer, which is 303 if it counted.
    pub(crate) fn try_approve(&self, id: &str) -> u16 {
        self.post(&format!("approvals/{id}"), &[("decision", "approve")]).status
    }

    #[track_caller]
    pub(crate) fn approve(&self, id: &str) {
        assert_eq!(self.try_approve(id), 303);
    }

    #[track_caller]
    pub(crate) fn decline(&self, id: &str, reason: &str) {
        let form = [("decision", "decline"), ("reason", reason)];
        assert_eq!(self.post(&format!("approvals/{id}"), &form).status, 303);
    }
}
