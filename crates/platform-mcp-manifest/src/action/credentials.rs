//! The `tls` and `auth` of an API or a server.

use std::sync::Arc;

use platform_hosting::diagnostics::{Location, Outline, Source};
use platform_outbound::{Tls, TokenEndpoint, Tokens};

use crate::{
    format::{AuthEntry, ClientAuth, GrantEntry, TlsEntry},
    reader::Reader,
};

pub(super) const MAX_PEM_MIB: u64 = 4;
const PEM_HELP: &str = "give a PEM file, relative to the manifest";

#[derive(PartialEq)]
enum Pem {
    Certificates,
    /// A missing file is then as an unset variable, since `check` needs no secret.
    PrivateKey,
}

/// What is wrong is reported, and startup then fails before the result could be used.
pub(super) fn tls(entry: Option<&TlsEntry>, at: &Location, reader: &mut Reader<'_, '_>) -> Tls {
    let mut tls = Tls::new();
    let Some(TlsEntry { ca, cert, key }) = entry else { return tls };
    if let Some(authorities) =
        ca.as_ref().and_then(|ca| pem(ca, Pem::Certificates, at.child("ca"), reader))
    {
        match tls.clone().authorities(&authorities) {
            Ok(trusting) => tls = trusting,
            Err(why) => {
                reader.fault(at.child("ca"), format!("`ca` cannot be used: {why}"), PEM_HELP)
            }
        }
    }
    if cert.is_some() != key.is_some() {
        reader.fault(
            at.clone().key(),
            "`tls` has only one of `cert` and `key`",
            "give both; they may name the same file",
        );
    }
    let chain =
        cert.as_ref().and_then(|cert| pem(cert, Pem::Certificates, at.child("cert"), reader));
    let key = key.as_ref().and_then(|key| pem(key, Pem::PrivateKey, at.child("key"), reader));
    if let Some((chain, key)) = chain.zip(key) {
        match tls.clone().identity(&chain, &key) {
            Ok(presenting) => tls = presenting,
            Err(why) => reader.fault(
                at.clone().key(),
                format!("`cert` and `key` cannot be used: {why}"),
                "give a certificate and its unencrypted key, each as PEM",
            ),
        }
    }
    tls
}

fn pem(written: &str, kind: Pem, at: Location, reader: &mut Reader<'_, '_>) -> Option<String> {
    let text = read_pem(written, kind, at.clone(), reader)?;
    reader.settings.add(at.path());
    reader.settings.add(&text);
    Some(text)
}

fn read_pem(written: &str, kind: Pem, at: Location, reader: &mut Reader<'_, '_>) -> Option<String> {
    // It is not masked: nobody is sent the key, and the certificates are public.
    let value = reader.declare.expand(written, &at, |_, value| value.to_owned())?;
    // What is no path must not be quoted as one, since it may be the key.
    let is_base64 =
        value.len() >= 64 && value.chars().all(|c| c.is_ascii_alphanumeric() || "+/= ".contains(c));
    if value.contains("-----") || value.contains('\n') || is_base64 {
        return Some(value);
    }
    let path = reader.file(value);
    if kind == Pem::PrivateKey {
        return reader.declare.secret_file(&path, &at);
    }
    match Source::read(&path, MAX_PEM_MIB, |_| Outline::default()) {
        Ok(source) => Some(source.text().to_owned()),
        Err(error) => {
            reader.fault(at, format!("cannot read {}: {error}", path.display()), PEM_HELP);
            None
        }
    }
}

/// Those that are already fetched stay across a reload, if all [settings](Reader::settings) so far are
/// the same. `None` is already reported.
pub(super) fn tokens(
    entry: &AuthEntry,
    tls: &Tls,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Option<Arc<Tokens>> {
    let tokens = new_tokens(entry, tls, at, reader)?;
    Some(reader.kept.get_or_make(&reader.settings, || tokens))
}

fn new_tokens(
    entry: &AuthEntry,
    tls: &Tls,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Option<Tokens> {
    match (&entry.client_credentials, &entry.token_exchange) {
        (Some(grant), None) => {
            let at = at.child("client_credentials");
            if grant.issuer.is_some() {
                reader.fault(
                    at.child("issuer").key(),
                    "`client_credentials` has no `issuer`",
                    "remove it, or use `token_exchange` to have the API see each caller",
                );
            }
            endpoint(grant, tls, &at, reader).map(Tokens::client_credentials)
        }
        (None, Some(grant)) => {
            let at = at.child("token_exchange");
            let endpoint = endpoint(grant, tls, &at, reader);
            let Some(issuer) = &grant.issuer else {
                reader.fault(
                    at.key(),
                    "`token_exchange` lacks the key `issuer`",
                    "name the entry of `[[identity.issuers]]` whose tokens are exchanged",
                );
                return None;
            };
            let issuer = reader.plain(issuer, &at.child("issuer"))?;
            reader.declare.require_issuer(&issuer, at.child("issuer"));
            Some(Tokens::token_exchange(endpoint?, issuer))
        }
        // A grant with a faulty key is left out of the entry, and is already reported.
        (None, None) if !reader.problems.is_empty() => None,
        _ => {
            reader.fault(
                at.clone().key(),
                "`auth` needs exactly one of `client_credentials` and `token_exchange`",
                "keep the one that says whom the API should see",
            );
            None
        }
    }
}

fn endpoint(
    grant: &GrantEntry,
    tls: &Tls,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Option<TokenEndpoint> {
    let secret = reader.secret(&grant.client_secret.0, &at.child("client_secret"));
    let mut plain = |key: &str, text: &str| reader.plain(text, &at.child(key));
    let url = plain("token_url", &grant.token_url);
    let id = plain("client_id", &grant.client_id.0);
    let audience = grant.audience.as_ref().and_then(|audience| plain("audience", audience));
    let resource = grant.resource.as_ref().and_then(|resource| plain("resource", resource));
    let scopes = Vec::from_iter(grant.scopes.iter().filter_map(|scope| plain("scopes", scope)));

    let mut endpoint =
        match TokenEndpoint::new(&url?, id.unwrap_or_default(), secret.unwrap_or_default()) {
            // The authorization server is often public where the API is not.
            Ok(endpoint) => endpoint.tls(tls.clone().also_system()),
            Err(why) => {
                reader.fault(
                    at.child("token_url"),
                    "`token_url` is not a secure URL",
                    why.to_string(),
                );
                return None;
            }
        };
    for scope in scopes {
        endpoint = endpoint.scope(scope);
    }
    if let Some(audience) = audience {
        endpoint = endpoint.audience(audience);
    }
    if let Some(resource) = resource {
        endpoint = endpoint.resource(resource);
    }
    if grant.client_auth == Some(ClientAuth::Body) {
        reader.settings.add("secret in body");
        endpoint = endpoint.secret_in_body();
    }
    Some(endpoint)
}
