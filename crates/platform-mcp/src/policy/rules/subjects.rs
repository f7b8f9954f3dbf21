//! A subject is unique only within its issuer and tenant. Whoever knows callers by `{caller.subject}`
//! alone would take two of them for one.

use std::collections::{BTreeMap, HashMap};

use platform_hosting::{Finding, Prepare, Principal, Rules, diagnostics::Diagnostic};

use super::rulebook::{Rulebook, RuledGrant};
use crate::ToolCatalogue;

/// A grant whose callers are known somewhere by their subject.
struct Naming<'a> {
    grant: &'a RuledGrant,
    tool: Option<&'a str>,
    has_tenant: bool,
}

pub(super) fn check(
    book: &Rulebook,
    rules: &Rules,
    catalogue: &ToolCatalogue,
    prepare: &mut Prepare<'_>,
) {
    let known = prepare.known_callers();
    for (recipient, all) in by_recipient(book, catalogue) {
        let clash = across_issuers(&recipient, &all, rules)
            .or_else(|| across_tenants(&recipient, &all, &known));
        if let Some((naming, clash)) = clash {
            let fault = Finding::fault(
                "ambiguous_subject",
                clash.at(naming.grant.rule.location().child("issuer")),
            );
            prepare.report(match naming.tool {
                Some(tool) => fault.with_tool(tool),
                None => fault,
            });
        }
    }
}

fn by_recipient<'a>(
    book: &'a Rulebook,
    catalogue: &'a ToolCatalogue,
) -> BTreeMap<String, Vec<Naming<'a>>> {
    // One tool stands for all that have its permission, its recipient and its need of a tenant.
    let mut senders: HashMap<_, BTreeMap<_, &str>> = HashMap::new();
    for tool in catalogue.entries() {
        if let Some(recipient) = &tool.names_caller_to {
            let has_tenant = tool.attributes.iter().any(|name| name == Principal::TENANT);
            let own = senders.entry(tool.definition.permission()).or_default();
            own.entry((recipient, has_tenant)).or_insert(tool.definition.qualified_name());
        }
    }
    let mut all: BTreeMap<String, Vec<Naming<'a>>> = BTreeMap::new();
    // Each of these has one caller, whose subject is the issuer's own name.
    let is_built_in = |grant: &RuledGrant| {
        [Principal::LOCAL, Principal::ANONYMOUS].contains(&grant.rule.callers().issuer())
    };
    for grant in book.grants.iter().filter(|grant| !is_built_in(grant)) {
        let names = |name: &str| {
            grant.conditions.iter().any(|(_, condition)| condition.placeholders.contains(name))
        };
        for permission in grant.rule.permissions() {
            for ((recipient, has_tenant), tool) in senders.get(permission).into_iter().flatten() {
                let naming = Naming {
                    grant,
                    tool: Some(tool),
                    has_tenant: *has_tenant || names(Principal::TENANT),
                };
                all.entry((*recipient).clone()).or_default().push(naming);
            }
            if names("subject") && !names("issuer") {
                let naming = Naming { grant, tool: None, has_tenant: names(Principal::TENANT) };
                all.entry(format!("the `where` of the grants of `{permission}`"))
                    .or_default()
                    .push(naming);
            }
        }
    }
    all
}

fn across_issuers<'n>(
    recipient: &str,
    all: &'n [Naming<'n>],
    rules: &Rules,
) -> Option<(&'n Naming<'n>, Diagnostic)> {
    // By issuer, and then by the one subject that a grant is for, if it is.
    let mut seen: BTreeMap<&str, HashMap<Option<&str>, usize>> = BTreeMap::new();
    for naming in all {
        let (issuer, subject) =
            (naming.grant.rule.callers().issuer(), naming.grant.rule.callers().subject());
        for (other, subjects) in
            seen.iter().filter(|(other, _)| !rules.share_subjects(issuer, other))
        {
            let overlapping = match subject {
                Some(_) => subjects.get(&subject).or(subjects.get(&None)),
                None => subjects.values().min(),
            };
            let Some(number) = overlapping else { continue };
            let name = subject.unwrap_or("sam");
            let clash = Diagnostic::new(format!("`{other}:{name}` and `{issuer}:{name}` would be one caller to {recipient}, which has only `{{caller.subject}}`"))
                .note(format!("grant {number} is to `{other}`, and grant {} to `{issuer}`", naming.grant.number))
                .help("send `{caller.issuer}` too, or an attribute such as `{caller.login}` in place of the subject")
                .help(format!("if one subject is one person in both, write `shared_subjects = [\"{other}\", \"{issuer}\"]` under `[permissions]`"));
            return Some((naming, clash));
        }
        seen.entry(issuer).or_default().entry(subject).or_insert(naming.grant.number);
    }
    None
}

fn across_tenants<'n>(
    recipient: &str,
    all: &'n [Naming<'n>],
    known: &[Principal],
) -> Option<(&'n Naming<'n>, Diagnostic)> {
    let mut by_name: BTreeMap<_, Vec<&Principal>> = BTreeMap::new();
    for caller in known {
        by_name.entry((caller.issuer(), caller.subject())).or_default().push(caller);
    }
    let naming_of = |caller: &Principal| {
        all.iter().find(|naming| !naming.has_tenant && naming.grant.rule.covers(caller))
    };
    for namesakes in by_name.values().filter(|namesakes| namesakes.len() > 1) {
        let mut named = namesakes.iter().filter_map(|caller| Some((*caller, naming_of(caller)?)));
        let Some((first, naming)) = named.next() else { continue };
        if named.any(|(other, _)| other.tenant() != first.tenant()) {
            let clash = Diagnostic::new(format!("`{first}` is in two tenants, and would be one caller to {recipient}, which has only `{{caller.subject}}`"))
                .help("send `{caller.tenant}` too, or give the keys different subjects");
            return Some((naming, clash));
        }
    }
    None
}
