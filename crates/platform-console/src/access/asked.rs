//! Whom a person asks about, from what they have typed.

use std::collections::BTreeSet;

use platform_hosting::{KeyLimit, Principal, permissions::Callers};

use super::view::Access;

pub(super) struct Asked {
    pub(super) issuer: String,
    pub(super) subject: Option<String>,
    pub(super) groups: Vec<String>,
    pub(super) scopes: Vec<String>,
    pub(super) attributes: Vec<(String, String)>,
    /// Its groups and attributes began as those last seen of this very person.
    pub(super) is_filled_in: bool,
}

pub(super) fn issuers<'a>(access: &Access<'a>) -> BTreeSet<&'a str> {
    access.grants.iter().map(|one| one.grant.callers().issuer()).collect()
}

impl Asked {
    /// The error says how to write an attribute.
    pub(super) fn read(access: &Access<'_>, issuer: &str) -> Result<Self, &'static str> {
        let query = &access.viewer.visit.query;
        let (mut issuer, mut subject) = (issuer.trim(), query.get("subject").map(str::trim));
        // As the Trail prints a caller.
        if let Some((named, rest)) = subject.and_then(|whole| whole.split_once(':'))
            && (named == issuer || issuers(access).contains(named))
            && access.known.iter().all(|known| Some(known.subject()) != subject)
        {
            (issuer, subject) = (named, Some(rest.trim()));
        }
        let attribute = |text: &str| {
            let (name, value) = text
                .split_once('=')
                .filter(|(name, _)| Principal::is_attribute_name(name.trim()))?;
            Some((name.trim().to_owned(), value.trim().to_owned()))
        };
        let attributes: Option<_> = query.all("attribute").map(attribute).collect();
        let name = Principal::new(issuer, subject.unwrap_or_default());
        Ok(Self {
            is_filled_in: query.get("seen") == Some(&name.to_string()),
            issuer: issuer.to_owned(),
            subject: subject.map(str::to_owned),
            groups: names(access, "group", Callers::group),
            scopes: names(access, "scope", Callers::scope),
            attributes: attributes.ok_or("Write Attribute like `tenant=acme`.")?,
        })
    }

    /// `None` if it is about a group, or everybody.
    pub(super) fn name(&self) -> Option<Principal> {
        Some(Principal::new(&self.issuer, self.subject.as_ref()?))
    }

    /// The known callers that it names: by their subject, or else by their groups. They are sorted, and no two are alike.
    pub(super) fn keys<'a>(&self, access: &'a Access<'_>) -> Vec<&'a Principal> {
        let is_named = |known: &&Principal| match &self.subject {
            Some(subject) => known.subject() == subject,
            None => self.groups.iter().all(|group| known.groups().any(|own| own == group)),
        };
        let mut keys = Vec::from_iter(
            access.known.iter().filter(|known| known.issuer() == self.issuer).filter(is_named),
        );
        let marks = |known: &'a Principal| {
            (
                known.subject(),
                KeyLimit::of(known),
                Vec::from_iter(known.groups()),
                Vec::from_iter(known.attributes()),
            )
        };
        keys.sort_by_cached_key(|known| marks(known));
        keys.dedup_by_key(|known| marks(known));
        keys
    }

    /// One of whom nothing else is known. They have each attribute that a rule needs.
    pub(super) fn stand_in(&self, access: &Access<'_>) -> Principal {
        let callers = Callers::from_issuer(&self.issuer);
        let callers =
            self.subject.iter().fold(callers, |callers, subject| callers.with_subject(subject));
        self.added_to(access.review.stand_in(&callers))
    }

    pub(super) fn added_to(&self, caller: Principal) -> Principal {
        let caller = caller.with_groups(&self.groups).with_scopes(&self.scopes);
        self.attributes
            .iter()
            .fold(caller, |caller, (name, value)| caller.with_attribute(name, value))
    }
}

/// Commas part them, unless a grant names the whole, as it may a group of LDAP.
fn names(access: &Access<'_>, field: &str, of_grant: fn(&Callers) -> Option<&str>) -> Vec<String> {
    let mut names = Vec::new();
    for whole in access.viewer.visit.query.all(field).map(str::trim) {
        if access.grants.iter().any(|one| of_grant(one.grant.callers()) == Some(whole)) {
            names.push(whole.to_owned());
        } else {
            names.extend(
                whole.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned),
            );
        }
    }
    names
}
