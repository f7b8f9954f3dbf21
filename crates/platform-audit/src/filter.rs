//! Which records to read.

use std::time::SystemTime;

use platform_hosting::{AuditOutcome, AuditQuery, AuditRecord, Principal, Tenancy};
use platform_store::sql::{self, written};
use serde_json::Value;

use crate::database::Database;

/// Which records to read. Every condition that is set must hold.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AuditFilter {
    issuer: Option<String>,
    subject: Option<String>,
    caller: Option<String>,
    tenant: Tenancy,
    correlation: Option<String>,
    actions: Vec<String>,
    target: Option<String>,
    outcomes: Option<Vec<AuditOutcome>>,
    arguments: Vec<(String, String)>,
    pub(crate) since: Option<SystemTime>,
    pub(crate) until: Option<SystemTime>,
    /// An id that every record's must be below.
    pub(crate) before: Option<String>,
}

impl AuditFilter {
    /// Every record.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn of_query(query: &AuditQuery) -> Self {
        let mut filter = Self {
            caller: query.caller.clone(),
            tenant: query.tenant.clone(),
            correlation: query.correlation.clone(),
            actions: query.actions.clone(),
            target: query.target.clone(),
            outcomes: Some(query.outcomes.clone()).filter(|outcomes| !outcomes.is_empty()),
            since: query.since,
            until: query.until,
            before: query.before.clone(),
            ..Self::default()
        };
        for (name, value) in &query.arguments {
            filter = filter.argument(name, value);
        }
        filter
    }

    /// Callers of this issuer.
    pub fn issuer(self, issuer: impl Into<String>) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Records of this action, such as `resource.read`.
    pub fn action(self, action: impl Into<String>) -> Self {
        Self { actions: vec![action.into()], ..self }
    }

    /// Callers with this subject.
    pub fn subject(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    /// Callers with this subject, or whose `issuer:subject` this is, as it is or as it is displayed.
    pub fn caller(self, caller: impl Into<String>) -> Self {
        Self { caller: Some(caller.into()), ..self }
    }

    /// Records that are filed under this tenant.
    pub fn tenant(self, tenant: impl Into<String>) -> Self {
        Self { tenant: Tenancy::Of(tenant.into()), ..self }
    }

    /// The records of one action, or all those of the request for approval that has this id.
    pub fn correlation(self, correlation: impl Into<String>) -> Self {
        Self { correlation: Some(correlation.into()), ..self }
    }

    /// This target, which for a call is the tool.
    pub fn target(self, target: impl Into<String>) -> Self {
        Self { target: Some(target.into()), ..self }
    }

    /// Any of these outcomes. With none, no record matches.
    pub fn outcomes(self, outcomes: impl IntoIterator<Item = AuditOutcome>) -> Self {
        Self { outcomes: Some(outcomes.into_iter().collect()), ..self }
    }

    /// Also this recorded argument. `42` finds the number and the text alike, `7.50` finds 7.5 too, and a long value is cut
    /// as it would have been when it was recorded.
    pub fn argument(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let mut value = value.into();
        value.truncate(value.floor_char_boundary(AuditRecord::MAX_ARGUMENT_BYTES));
        self.arguments.push((name.into(), value));
        self
    }

    /// At or after this time.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(time), ..self }
    }

    /// Before this time.
    pub fn until(self, time: SystemTime) -> Self {
        Self { until: Some(time), ..self }
    }

    /// What the database can decide. A record that it gives must still be [admitted](Self::admits).
    pub(crate) fn conditions(&self, database: &Database) -> Conditions {
        let dialect = database.dialect();
        let mut conditions = Conditions::default();
        if !database.has_additions() && (!self.tenant.includes(None) || !self.arguments.is_empty())
        {
            conditions.clauses.push("false".to_owned());
            return conditions;
        }
        let comparisons = [
            ("issuer =", &self.issuer),
            ("subject =", &self.subject),
            ("id <", &self.before),
            ("target =", &self.target),
            ("time >=", &self.since.map(written)),
            ("time <", &self.until.map(written)),
        ];
        for (comparison, value) in comparisons {
            if let Some(value) = value {
                conditions.add(value, |value| format!("{comparison} {value}"));
            }
        }
        if database.has_additions() {
            conditions.add_tenancy(&self.tenant);
        }
        if let Some(id) = &self.correlation {
            let or_approval = if database.has_additions() { ", approval" } else { "" };
            conditions.add(id, |id| format!("{id} IN (correlation{or_approval})"));
        }
        // A backslash may begin an escape, which only `admits` can compare.
        if let Some(caller) = self.caller.as_ref().filter(|caller| !caller.contains('\\')) {
            conditions
                .add(caller, |caller| format!("{caller} IN (subject, issuer || ':' || subject)"));
        }
        if !self.actions.is_empty() {
            let names = sql::list(self.actions.iter().map(String::as_str));
            conditions.add(&names, |names| dialect.is_among("action", names));
        }
        if let Some(outcomes) = &self.outcomes {
            let names = sql::list(outcomes.iter().map(AuditOutcome::as_str));
            conditions.add(&names, |names| dialect.is_among("outcome", names));
        }
        for (_, value) in &self.arguments {
            // Between its quotes, the JSON of a text is also that of a number which is spelt alike.
            let quoted = Value::from(&**value).to_string();
            let mut part = &quoted[1..quoted.len() - 1];
            if let Some(number) = as_recorded_number(value) {
                part = &part[..part
                    .bytes()
                    .zip(number.bytes())
                    .take_while(|(one, other)| one == other)
                    .count()];
            }
            conditions.add(part, |part| dialect.contains("arguments", part));
        }
        conditions
    }

    /// Whether its [conditions](Self::conditions) are all that it asks.
    pub(crate) fn is_decided_by_the_database(&self) -> bool {
        self.arguments.is_empty()
            && !self.caller.as_ref().is_some_and(|caller| caller.contains('\\'))
    }

    pub(crate) fn admits(&self, record: &AuditRecord) -> bool {
        let is_caller = |caller: &str| {
            let (issuer, subject) = (record.issuer(), record.subject());
            caller == subject
                || caller == format!("{issuer}:{subject}")
                || caller == Principal::new(issuer, subject).to_string()
        };
        let has = |(name, wanted): &(String, String)| match record.arguments()?.get(name)? {
            Value::String(text) => Some(text == wanted),
            other => Some(
                serde_json::to_string(other).ok()?
                    == *as_recorded_number(wanted).as_ref().unwrap_or(wanted),
            ),
        };
        self.caller.as_deref().is_none_or(is_caller)
            && self.arguments.iter().all(|argument| has(argument) == Some(true))
    }
}

/// A number with a fraction or an exponent, as a record would have it.
fn as_recorded_number(text: &str) -> Option<String> {
    let number = text
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite() && text.contains(['.', 'e', 'E']))?;
    Some(AuditRecord::as_recorded(&number.into())?.to_string())
}

/// The clauses of a `WHERE`, and their parameters.
#[derive(Default)]
pub(crate) struct Conditions {
    pub(crate) clauses: Vec<String>,
    pub(crate) parameters: Vec<String>,
}

impl Conditions {
    pub(crate) fn add_tenancy(&mut self, tenancy: &Tenancy) {
        match tenancy {
            Tenancy::All => {}
            // PostgreSQL cannot hold NUL, so it is stored like this.
            Tenancy::Of(name) => {
                self.add(&name.replace('\0', "\u{fffd}"), |name| format!("tenant = {name}"))
            }
            _ => self.clauses.push("tenant IS NULL".to_owned()),
        }
    }

    /// `clause` is given the placeholder that stands for `value`.
    pub(crate) fn add(&mut self, value: &str, clause: impl FnOnce(&str) -> String) {
        self.parameters.push(value.to_owned());
        self.clauses.push(clause(&format!("${}", self.parameters.len())));
    }
}
