use platform_hosting::{AuditQuery, Principal, Tenancy};
use platform_mcp::{Approvals, Review, SuspendError};

use super::opener::Store;
use crate::{
    caller::issuer_and_subject,
    output::{Failure, Outcome, for_terminal, print, tell},
};

#[derive(clap::Args)]
pub(crate) struct Whom {
    /// The caller, as the trail prints them
    #[arg(value_name = "ISSUER:SUBJECT", value_parser = issuer_and_subject)]
    caller: (String, String),
    /// Only the caller of that name in this tenant, and not those in every tenant
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    tenant: Option<String>,
}

impl Whom {
    fn name(&self) -> Principal {
        let (issuer, subject) = &self.caller;
        // The trail prints `o'brien` as `o\'brien`, and doubles a backslash.
        let parts = Vec::from_iter(
            subject.split(r"\\").map(|part| part.replace(r"\'", "'").replace("\\\"", "\"")),
        );
        let plain = parts.join(r"\");
        Principal::new(
            issuer,
            if plain.escape_debug().to_string() == *subject { &plain } else { subject },
        )
    }

    fn tenancy(&self) -> Tenancy {
        self.tenant.clone().map_or(Tenancy::All, Tenancy::Of)
    }

    fn in_words(&self) -> String {
        match &self.tenant {
            Some(tenant) => format!("{} of tenant {}", self.name(), tenant.escape_debug()),
            None => self.name().to_string(),
        }
    }
}

pub(super) async fn suspend(
    approvals: &Approvals,
    review: &Review,
    store: &Store,
    whom: Whom,
    reason: Option<String>,
) -> Outcome {
    check_issuer(review, &whom)?;
    let (suspending, name, tenancy) = (approvals.suspending(), whom.name(), whom.tenancy());
    let suspended =
        suspending.suspend(&Principal::local(), &name, &tenancy, reason.as_deref()).await;
    suspended.map_err(|error| format!("{} may not be suspended yet: {error}", whom.in_words()))?;
    print(format_args!("Suspended {}. Every replica refuses them within 5 s", whom.in_words()))?;
    // Only now, since the search may take long.
    if !is_known(review, store, &whom).await {
        tell(for_terminal(&format!(
            "warning: no key or record of {} was found, so the person whom you mean may have another name. \
             `audit list` shows each caller as this command takes them",
            whom.in_words()
        )));
    }
    Ok(())
}

pub(super) async fn resume(approvals: &Approvals, whom: Whom) -> Outcome {
    let resumed =
        approvals.suspending().resume(&Principal::local(), &whom.name(), &whom.tenancy()).await;
    resumed.map_err(|error| match error {
        SuspendError::NotSuspended => {
            format!("{} is not suspended; `callers list` shows who is", whom.in_words())
        }
        SuspendError::SuspendedEverywhere => format!("{error}; leave `--tenant` out"),
        _ => format!("{} may not be resumed yet: {error}", whom.in_words()),
    })?;
    print(format_args!("Resumed {}. They may have to sign in again", whom.in_words()))
}

/// With a misspelt issuer nobody would be stopped.
fn check_issuer(review: &Review, whom: &Whom) -> Result<(), Failure> {
    let issuer = &whom.caller.0;
    let Some(known) = review.issuers().filter(|known| !known.contains(issuer)) else {
        return Ok(());
    };
    let problem = format!(
        "no issuer is called `{issuer}`, so nobody was suspended; there are {}",
        known.join(", ")
    );
    Err(for_terminal(&problem).into())
}

async fn is_known(review: &Review, store: &Store, whom: &Whom) -> bool {
    let (name, tenancy) = (whom.name(), whom.tenancy());
    let is_theirs = |key: &Principal| {
        (key.issuer(), key.subject()) == (name.issuer(), name.subject())
            && tenancy.includes(key.tenant())
    };
    if review.known_callers().iter().any(is_theirs) {
        return true;
    }
    let Some(search) = &store.search else { return false };
    let mut query = AuditQuery::default();
    query.caller = Some(name.to_string());
    query.tenant = tenancy;
    search.latest(&query, 1).await.is_ok_and(|records| !records.is_empty())
}
