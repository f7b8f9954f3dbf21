//! Finds grants that no caller can match, and known callers that no grant names.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use platform_config::Findings;
use platform_permissions::Callers;

use crate::{
    Finding, Principal, Section,
    authenticator::DynAuthenticator,
    diagnostics::{Diagnostic, Location},
    grants::{GrantOptions, PermissionOptions},
};

/// Looking for a spelling reads every subject, so only the first findings get one.
const SUGGESTIONS: usize = 3;

/// For each issuer whose callers are all known: those callers, by subject.
type Known = BTreeMap<String, HashMap<String, Vec<Principal>>>;

/// `grants_alone` is whether nothing but a grant can give a permission. It gives back those of whom
/// there can be none.
pub(super) fn check(
    section: &Section<PermissionOptions>,
    authenticators: &[Arc<dyn DynAuthenticator>],
    grants_alone: bool,
    findings: &mut Findings,
) -> BTreeSet<Callers> {
    let known = known_callers(authenticators);
    let mut granted = HashSet::new();
    let mut unmatched = BTreeSet::new();
    for (index, grant) in section.grants.iter().enumerate() {
        let Some(by_subject) = known.get(&grant.issuer) else { continue };
        let candidates: Vec<&Principal> = match &grant.subject {
            Some(subject) => by_subject.get(subject).into_iter().flatten().collect(),
            None => by_subject.values().flatten().collect(),
        };
        let holders = grant.holders();
        let covered =
            Vec::from_iter(candidates.into_iter().filter(|caller| holders.covers(caller)));
        if covered.is_empty() {
            unmatched.insert(holders.callers().clone());
            let at = section.location().child("grants").child(index);
            let why = why_unmatched(grant, by_subject, &at, unmatched.len() <= SUGGESTIONS);
            // The grant that `init` writes for the time before there is an authenticator is only left over.
            findings.report(if grant.issuer == Principal::ANONYMOUS {
                Finding::advice("unmatched_grant", why)
            } else {
                Finding::warning("unmatched_grant", why)
            });
        }
        granted.extend(covered.into_iter().map(|caller| (caller.issuer(), caller.subject())));
    }
    let from_authenticators =
        known.iter().filter(|(issuer, _)| grants_alone && !is_built_in(issuer));
    for (issuer, by_subject) in from_authenticators {
        for subject in by_subject
            .keys()
            .filter(|subject| !granted.contains(&(issuer.as_str(), subject.as_str())))
        {
            let doubt = Diagnostic::new(format!(
                "`{issuer}:{subject}` can sign in, and no grant gives it anything"
            ))
            .help(format!(
                "add a grant with `issuer = \"{issuer}\"` and that `subject`, or remove its key"
            ));
            findings.report(Finding::warning("ungranted_caller", doubt));
        }
    }
    unmatched
}

fn is_built_in(issuer: &str) -> bool {
    [Principal::LOCAL, Principal::ANONYMOUS].contains(&issuer)
}

fn known_callers(authenticators: &[Arc<dyn DynAuthenticator>]) -> Known {
    let mut callers = vec![Principal::local()];
    callers.extend(authenticators.is_empty().then(Principal::anonymous));
    let mut known = Known::from_iter(
        [Principal::ANONYMOUS, Principal::API_KEY]
            .map(|issuer| (issuer.to_owned(), HashMap::new())),
    );
    let mut open = Vec::new();
    for authenticator in authenticators {
        match authenticator.known_callers().filter(|_| !authenticator.callers_may_change()) {
            Some(listed) => callers.extend(listed),
            None => open.push(authenticator.issuers()),
        }
    }
    for caller in callers {
        let by_subject = known.entry(caller.issuer().to_owned()).or_default();
        by_subject.entry(caller.subject().to_owned()).or_default().push(caller);
    }
    // An authenticator that names no issuer may give any but the built-in ones.
    let may_give =
        |issuer: &String| open.iter().any(|issuers| issuers.is_empty() || issuers.contains(issuer));
    known.retain(|issuer, _| is_built_in(issuer) || !may_give(issuer));
    known
}

fn why_unmatched(
    grant: &GrantOptions,
    by_subject: &HashMap<String, Vec<Principal>>,
    at: &Location,
    suggests: bool,
) -> Diagnostic {
    let issuer = &grant.issuer;
    let because = |why: &str, key: &str| {
        Diagnostic::new(format!("no caller can match this grant: {why}")).at(at.child(key))
    };
    if issuer == Principal::ANONYMOUS && by_subject.is_empty() {
        return because("with an authenticator, nobody is anonymous", "issuer")
            .help("remove the grant, or give it to a key or an issuer");
    }
    if by_subject.is_empty() {
        return because("no API key is configured", "issuer")
            .help("add one with `key new`, or remove the grant");
    }
    if let Some(subject) =
        grant.subject.as_ref().filter(|subject| !by_subject.contains_key(*subject))
    {
        let spellings = by_subject.keys().map(String::as_str).filter(|_| suggests);
        return because(&format!("no caller of `{issuer}` has that subject"), "subject")
            .suggest(subject, spellings)
            .help("correct it, or remove the grant");
    }
    if let (Some(group), None) = (grant.holders().callers().group(), &grant.scope) {
        let callers = by_subject.values().filter(|_| suggests).flatten();
        return because(&format!("no caller of `{issuer}` has that group"), "group")
            .suggest(group, callers.flat_map(Principal::groups))
            .help("correct it, or add it to the `groups` of a key");
    }
    because(&format!("no caller of `{issuer}` has that scope"), "scope")
        .help("remove `scope`, and name a `subject`")
}
