//! One paragraph, or one line of JSON, for each holder of whom anything is stored.

use std::{collections::BTreeMap, time::SystemTime};

use platform_hosting::{Tenancy, memory::Holder, suspension::Suspension};
use platform_mcp::{Approvals, Remembrance, duration_in_words, visible_json};
use serde_json::{Value, json};

use super::{marks, opener::Store};
use crate::output::{Format, Outcome, for_terminal, print, tell};

/// What is said of one holder, in both formats.
struct Listed {
    json: Value,
    lines: Vec<String>,
}

#[derive(Default)]
struct Listing(BTreeMap<Holder, Listed>);

fn time(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

#[cfg_attr(not(feature = "oauth"), expect(unused_variables, reason = "nobody signs in"))]
pub(super) async fn run(approvals: &Approvals, store: &Store, format: Format) -> Outcome {
    let mut listing = Listing::default();
    let suspensions = approvals.suspending().list().await.map_err(|error| error.to_string())?;
    for suspension in suspensions.in_force() {
        listing.add_suspension(suspension);
    }
    let memories = approvals.memories();
    if memories.is_in_use() {
        let add = |one| {
            listing.add_past(&one);
            Ok(())
        };
        marks::for_each(&memories, add).await?;
    }
    #[cfg(feature = "oauth")]
    if let Some(state) = &store.state {
        listing.add_people(state, &suspensions).await.map_err(|error| error.to_string())?;
    }
    if listing.0.is_empty() && format == Format::Text {
        tell("Nobody is signed in or suspended, or has a mark or a charge that counts.");
    }
    for (holder, Listed { json, lines }) in &listing.0 {
        if format == Format::Json {
            print(visible_json(json))?;
        } else {
            print(for_terminal(&format!("{holder}\n  {}\n", lines.join("\n  "))))?;
        }
    }
    Ok(())
}

impl Listed {
    fn new(holder: &Holder) -> Self {
        let mut json = match holder {
            Holder::Caller { issuer, subject, .. } => {
                json!({ "of": "caller", "issuer": issuer, "subject": subject })
            }
            Holder::Tenant(_) => json!({ "of": "tenant" }),
            _ => json!({ "of": "everyone" }),
        };
        if let Some(tenant) = holder.tenant() {
            json["tenant"] = tenant.into();
        }
        for list in ["marks", "flows", "budgets"] {
            json[list] = json!([]);
        }
        Self { json, lines: Vec::new() }
    }

    fn add(&mut self, list: &str, item: Value, line: String) {
        match &mut self.json[list] {
            Value::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
        self.lines.push(line);
    }
}

impl Listing {
    fn of(&mut self, holder: Holder) -> &mut Listed {
        self.0.entry(holder).or_insert_with_key(Listed::new)
    }

    fn add_suspension(&mut self, suspension: &Suspension) {
        let tenant = if let Tenancy::Of(tenant) = suspension.tenancy() {
            Some(tenant.clone())
        } else {
            None
        };
        let (issuer, subject) = (suspension.issuer().to_owned(), suspension.subject().to_owned());
        let (by, since) = (suspension.by(), time(suspension.since()));
        let is_everywhere = *suspension.tenancy() == Tenancy::All;
        let mut line = format!("suspended by {by} at {since}");
        if *suspension.tenancy() == Tenancy::Without {
            line += ", where they have no tenant";
        }
        if let Some(reason) = suspension.reason() {
            line += &format!(": {}", reason.escape_debug());
        }
        let item = json!({ "by": by, "since": since, "reason": suspension.reason(), "all_tenants": is_everywhere });
        self.of(Holder::Caller { issuer, subject, tenant }).add("suspensions", item, line);
    }

    fn add_past(&mut self, Remembrance { holder, marks, flows, spent, .. }: &Remembrance) {
        let listed = self.of(holder.clone());
        for (label, mark) in marks {
            let (tool, at) = (mark.tool(), time(mark.at()));
            let line = format!("read   {label}, with {tool} at {at}");
            listed.add("marks", json!({ "label": label, "tool": tool, "at": at }), line);
        }
        for name in flows.iter().map(|flow| flow.name()) {
            listed.add("flows", name.into(), format!("meets  the flow rule `{name}`"));
        }
        for (budget, sum) in spent {
            let (name, limit, window) =
                (budget.name(), budget.limit(), duration_in_words(budget.window()));
            let item =
                json!({ "name": name, "spent": sum, "limit": limit.to_string(), "within": window });
            listed.add(
                "budgets",
                item,
                format!("spent  {sum} of {limit} in {window}, of the budget `{name}`"),
            );
        }
    }

    /// An account is filed under a digest, so only those of the people who are listed anyway are found.
    #[cfg(feature = "oauth")]
    async fn add_people(
        &mut self,
        state: &platform_hosting::state::State,
        suspensions: &platform_hosting::suspension::SuspensionList,
    ) -> Result<(), platform_hosting::BoxError> {
        for one in platform_oauth::SignedInPerson::all(state, suspensions).await? {
            let listed = self.of(Holder::of(&one.person));
            for client in &one.clients {
                let since = time(client.since);
                let line = format!("signed in from {:?} at {since}", client.name);
                listed.add(
                    "sign_ins",
                    json!({ "client": client.name, "origin": client.origin, "since": since }),
                    line,
                );
            }
            if one.is_in_console {
                listed.add(
                    "sign_ins",
                    json!({ "console": true }),
                    "signed in to the console".to_owned(),
                );
            }
        }
        for (holder, listed) in &mut self.0 {
            let Some(person) = holder.caller() else { continue };
            let accounts = platform_oauth::Connected::all_of(state, &person).await?;
            for account in accounts.iter().filter(|account| !account.has_ended) {
                listed.add(
                    "accounts",
                    account.name.as_str().into(),
                    format!("has an account at {}", account.name),
                );
            }
        }
        Ok(())
    }
}
