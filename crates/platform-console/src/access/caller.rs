//! What may this caller do?

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use platform_hosting::{
    KeyLimit, Principal,
    permissions::{Callers, Never, Permission},
};
use platform_mcp::ToolDefinition;

use super::{
    asked::{self, Asked},
    last_seen::{self, Seen},
    rules,
    suspended::{self, Known},
    view::{Access, Numbered, conditions, demand},
};
use crate::{
    layout::{self, field},
    response::Problem,
    text::{counted, prose, shown},
};

/// With more tools than this, each permission's are folded away.
const UNFOLDED_TOOLS: usize = 30;
/// Of one subject, each with rights of its own.
const MAX_KEYS: usize = 20;

pub(super) fn form(access: &Access<'_>, asked: Option<&Asked>) -> Markup {
    let query = &access.viewer.visit.query;
    let issuer = asked.map(|asked| &*asked.issuer).or(query.get("issuer"));
    let mut issuers = asked::issuers(access);
    issuers.extend(issuer);
    let typed = |name| Vec::from_iter(query.all(name).map(str::to_owned));
    let (groups, attributes) = match asked {
        Some(asked) => (
            asked.groups.clone(),
            asked.attributes.iter().map(|(name, value)| format!("{name}={value}")).collect(),
        ),
        None => (typed("group"), typed("attribute")),
    };
    let lists = [
        ("Group", "group", groups, "add one"),
        ("Scope", "scope", typed("scope"), "add one"),
        ("Attribute", "attribute", attributes, "name=value"),
    ];
    html! {
        form.card.filters action=(access.viewer.link("access")) aria-label="Look up one caller" {
            label { "Issuer"
                select name="issuer" autocomplete="off" {
                    @for one in issuers { option value=(one) selected[issuer == Some(one)] { (one) } }
                }
            }
            (field("Subject", "subject", asked.map_or(query.get("subject"), |asked| asked.subject.as_deref()), "anybody"))
            @for (label, name, values, example) in &lists {
                @for value in values { (field(label, name, Some(value), "")) }
                (field(label, name, None, example))
            }
            @if let Some(name) = asked.filter(|asked| asked.is_filled_in).and_then(Asked::name) {
                input type="hidden" name="seen" value=(name);
            }
            button.primary { "Look up" }
        }
    }
}

pub(super) async fn one(access: &Access<'_>, issuer: &str) -> Result<Markup, Problem> {
    let mut asked = Asked::read(access, issuer);
    let (mut seen, mut standing) = (Seen::NotSought, Markup::default());
    if let Ok(asked) = &mut asked {
        seen = last_seen::fill_in(access, asked).await;
        let known = match (asked.keys(access).is_empty(), &seen) {
            (false, _) | (_, Seen::At(_)) => Known::Yes,
            _ if asked.issuer == Principal::API_KEY => Known::Nobody,
            _ => Known::Perhaps,
        };
        if let Some(subject) = &asked.subject {
            standing = suspended::standing(access, &asked.issuer, subject, known).await?;
        }
    }
    let answer = match &asked {
        Ok(asked) if asked.issuer == Principal::API_KEY && asked.subject.is_some() => {
            of_keys(access, asked).await?
        }
        Ok(asked) => of_stand_in(access, asked, &seen).await?,
        Err(mistake) => html! { p.notice.bad role="alert" { (prose(mistake)) } },
    };
    Ok(html! {
        (layout::back(access.viewer, "access?view=callers", "All callers"))
        header.heading { h1 { "What this caller may do" } }
        (form(access, asked.as_ref().ok()))
        (standing)
        (answer)
    })
}

async fn of_keys(access: &Access<'_>, asked: &Asked) -> Result<Markup, Problem> {
    let keys = asked.keys(access);
    if keys.is_empty() {
        let title = if access.is_confined {
            "No API key of your tenant has this subject"
        } else {
            "No API key has this subject"
        };
        return Ok(layout::empty(
            title,
            "Check its spelling. To see what a new key would get, leave Subject empty and give its groups.",
        ));
    }
    let mut answers = Vec::new();
    for key in keys.iter().take(MAX_KEYS) {
        let caller = asked.added_to((*key).clone());
        answers.push(match KeyLimit::of(key) {
            None => rights(access, &caller, true).await?,
            Some(KeyLimit::OnlyConsole) => rights(access, &caller, false).await?,
            Some(_) => layout::empty("This key has expired", "It opens nothing."),
        });
    }
    Ok(html! {
        @if keys.len() > 1 {
            p.notice {
                "This subject has " (keys.len()) " keys that differ. A call has the rights of the one that it is made with."
                @if keys.len() > MAX_KEYS { " The first " (MAX_KEYS) " are here." }
            }
        }
        @for (number, answer) in (1..).zip(answers) {
            section.key { @if keys.len() > 1 { h2.section { "Key " (number) } } (answer) }
        }
    })
}

async fn of_stand_in(access: &Access<'_>, asked: &Asked, seen: &Seen) -> Result<Markup, Problem> {
    let caller = asked.stand_in(access);
    let is_given = |name: &str| asked.attributes.iter().any(|(given, _)| given == name);
    let assumed =
        Vec::from_iter(caller.attributes().map(|(name, _)| name).filter(|name| !is_given(name)));
    let is_built_in = [Principal::LOCAL, Principal::ANONYMOUS].contains(&&*asked.issuer);
    let caller = if is_built_in {
        asked.added_to(Principal::new(&asked.issuer, &asked.issuer))
    } else {
        caller.clone()
    };
    let usable =
        asked.keys(access).into_iter().filter(|key| KeyLimit::of(key) != Some(KeyLimit::Expired));
    let holders = Vec::from_iter(BTreeSet::from_iter(usable.map(Principal::subject)));
    let (holders, pages) = access.paged(&holders);
    Ok(html! {
        @if !is_built_in {
            p.notice {
                (seen.in_words())
                @if !assumed.is_empty() {
                    " This takes them to have some " (prose(&format!("`{}`", assumed.join("`, `")))) ". Give a value above, or leave one empty, as in " code { (assumed[0]) "=" } "."
                }
            }
        }
        (rights(access, &caller, true).await?)
        @if asked.issuer == Principal::API_KEY {
            h2.section { "Who has such a key" }
            @if holders.is_empty() { p.quiet { "Nobody." } }
            ul.inline { @for subject in holders { li { (access.callers(&Callers::from_issuer(&asked.issuer).with_subject(*subject))) } } }
            (pages)
        }
    })
}

/// `may_call` is false for a key that opens only the console.
async fn rights(
    access: &Access<'_>,
    caller: &Principal,
    may_call: bool,
) -> Result<Markup, Problem> {
    let listed = access.review.list(caller).await;
    let mut listed = listed.map_err(|_| Problem::unavailable("Permissions cannot be checked"))?;
    listed.retain(|tool| {
        may_call
            && (!access.is_confined
                || access.giving(tool.permission()).iter().any(|one| one.grant.covers(caller)))
    });
    let mut tools = BTreeMap::<&Permission, Vec<&ToolDefinition>>::new();
    for tool in &listed {
        tools.entry(tool.permission()).or_default().push(tool);
    }
    let own = access.grants.iter().filter(|one| one.grant.covers(caller));
    let mut others = BTreeSet::from_iter(own.flat_map(|one| one.grant.permissions()));
    others.retain(|permission| !tools.contains_key(permission));
    // An exception that the viewer may not see must not show by the rule's absence either.
    let is_excepted = |never: &Never| {
        never.exceptions().any(|callers| callers.covers(caller) && access.may_name(callers))
    };
    let binding = access.review.rules().never().filter(|never| may_call && !is_excepted(never));
    let never = Vec::from_iter(binding.map(|never| &**never));
    let groups = BTreeSet::from_iter(caller.groups());
    Ok(html! {
        p {
            "They see " strong { (counted(listed.len(), "tool")) } " of " (access.review.catalogue().all().count())
            @if !groups.is_empty() { ", as a member of " @for group in groups { span.tag { (shown(group)) } " " } }
        }
        @if !may_call {
            (layout::empty("This key opens only the console", "No client can call a tool with it."))
        } @else if listed.is_empty() {
            (layout::empty("They can call no tool", "If they are in a group, or their token has a scope, add that above."))
        }
        @for (permission, tools) in &tools {
            (under(access, caller, permission, tools, listed.len() <= UNFOLDED_TOOLS))
        }
        @if !others.is_empty() {
            h2.section { "Other permissions that they hold" }
            @for permission in others { (under(access, caller, permission, &[], true)) }
        }
        @if !never.is_empty() {
            h2.section { "What is forbidden to them all the same" }
            (rules::table(access, &never))
        }
    })
}

/// One permission: on which terms the caller holds it, and its tools.
fn under(
    access: &Access<'_>,
    caller: &Principal,
    permission: &Permission,
    tools: &[&ToolDefinition],
    is_open: bool,
) -> Markup {
    let grants =
        Vec::from_iter(access.giving(permission).iter().filter(|one| one.grant.covers(caller)));
    html! {
        section.card.holding {
            h3 { code { (permission) } }
            @if grants.is_empty() { p.quiet { "A provider of the product's own allows it." } }
            @for Numbered { number, grant } in grants {
                p { "With " (conditions(grant)) " " @if !tools.is_empty() { (demand(grant)) " " } span.quiet { "by grant " (number) } }
            }
            @if !tools.is_empty() {
                details open[is_open] {
                    summary { (counted(tools.len(), "tool")) }
                    ul.inline { @for tool in tools { li { (access.tool(tool.qualified_name())) } } }
                }
            }
        }
    }
}
