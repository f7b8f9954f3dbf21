//! The statements on `audit_holds`. Each is given the time, so that only the servers' clocks count.

use std::time::{Duration, SystemTime};

use platform_hosting::hold::{Hold, HoldQuery, HoldState};
use platform_store::{
    Parameters, StoreError, Transaction,
    sql::{Column, written},
};

use crate::{
    appender::Appender, database::Database, filter::Conditions, row::NewRow, state_table, stretch,
};

const COLUMNS: [Column; 8] = [
    Column::Text("id"),
    Column::Text("caller"),
    Column::Text("tenant"),
    Column::Text("state"),
    Column::Text("expires"),
    Column::Text("fingerprint"),
    Column::Text("arguments"),
    Column::Text("details"),
];
/// It takes the time as `$1`.
const LIVE: &str = "fingerprint IS NOT NULL AND expires > $1";
const ERASE: &str = "UPDATE audit_holds SET fingerprint = NULL, arguments = NULL";
/// How long after its expiry a request's page can still say what became of it.
const REMEMBERED_FOR: Duration = Duration::from_secs(24 * 60 * 60);
/// How far the clocks of two replicas may differ.
const CLOCK_SLACK: Duration = Duration::from_secs(10);
const SWEPT_AT_ONCE: usize = 1000;

fn now() -> String {
    written(SystemTime::now())
}

async fn select(
    database: &mut Database,
    rest: &str,
    parameters: Parameters<'_>,
) -> Result<Vec<Hold>, StoreError> {
    let sql = format!("SELECT {} FROM audit_holds {rest}", database.dialect().row(&COLUMNS));
    let rows = database.rows(&sql, parameters).await?;
    let damaged = || StoreError::new("a row of `audit_holds` is damaged; delete it");
    rows.iter().map(|row| parse(row).ok_or_else(damaged)).collect()
}

fn parse(row: &str) -> Option<Hold> {
    let [id, caller, tenant, state, expires, fingerprint, arguments, details]: [Option<String>; 8] =
        serde_json::from_str(row).ok()?;
    let mut hold = Hold::new(id?, caller?, humantime::parse_rfc3339(&expires?).ok()?);
    hold.tenant = tenant;
    hold.state = HoldState::parse(&state?)?;
    hold.fingerprint = fingerprint;
    hold.arguments = arguments;
    hold.details = details?;
    Some(hold)
}

/// PostgreSQL cannot hold NUL. Whoever asks for a tenant compares the hold's own details too.
pub(crate) fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

async fn insert(database: &mut Database, hold: &Hold) -> Result<(), StoreError> {
    let row = serde_json::json!([[
        hold.id,
        hold.caller_key,
        hold.tenant.as_deref().map(storable),
        hold.state.as_str(),
        written(hold.expires),
        hold.fingerprint,
        hold.arguments,
        hold.details,
    ]]);
    let sql = database.dialect().insert("audit_holds", &COLUMNS, "$1");
    database.rows(&sql, &[&row.to_string()]).await.map(drop)
}

/// That of the lock on its caller's holds.
pub(crate) fn lock_number(hold: &Hold) -> i32 {
    let digest = crate::sealing::sha256(&hold.caller_key);
    i32::from_str_radix(&digest[..7], 16).expect("a digest is hex")
}

async fn begin_for(database: &mut Database, hold: &Hold) -> Result<(), StoreError> {
    database.begin(Transaction::Holding(lock_number(hold))).await
}

/// How many calls this caller has waiting or approved.
async fn open_of(database: &mut Database, caller: &str) -> Result<u64, StoreError> {
    let open = format!("audit_holds WHERE {LIVE} AND caller = $2 AND arguments IS NOT NULL");
    database.count(&open, &[&now(), caller]).await
}

pub(crate) async fn hold(
    database: &mut Database,
    hold: &Hold,
    limit: usize,
) -> Result<Option<Hold>, StoreError> {
    let fingerprint = hold.fingerprint.as_deref().unwrap_or_default();
    let same_call = format!("WHERE {LIVE} AND fingerprint = $2");
    // Neither a repeat nor a caller who is at the limit takes a lock.
    let is_at_limit = open_of(database, &hold.caller_key).await? >= limit as u64;
    let known = select(database, &same_call, &[&now(), fingerprint]).await?.pop();
    if known.is_some() || is_at_limit {
        return Ok(known);
    }

    begin_for(database, hold).await?;
    let mut live = select(database, &same_call, &[&now(), fingerprint]).await?.pop();
    if live.is_none() && open_of(database, &hold.caller_key).await? < limit as u64 {
        database.rows(&format!("{ERASE} WHERE fingerprint = $1"), &[fingerprint]).await?;
        insert(database, hold).await?;
        if let Some((sql, rows)) = state_table::adding(&hold.entries, database.dialect(), "$1") {
            database.rows(&sql, &[&rows]).await?;
        }
        live = Some(hold.clone());
    }
    database.commit().await?;
    Ok(live)
}

pub(crate) async fn replace(
    appender: &mut Appender,
    from: HoldState,
    hold: &Hold,
    record: &NewRow,
) -> Result<bool, StoreError> {
    begin_for(&mut appender.database, hold).await?;
    let is_replaced = swap(&mut appender.database, from, hold).await?;
    if is_replaced {
        appender.commit_with(&[record], None).await?;
    } else {
        appender.database.commit().await?;
    }
    Ok(is_replaced)
}

/// Within a transaction that has the lock, and that is to be committed whatever this says.
pub(crate) async fn swap(
    database: &mut Database,
    from: HoldState,
    hold: &Hold,
) -> Result<bool, StoreError> {
    let now = now();
    let mut parameters = vec![now.as_str(), &hold.id, from.as_str()];
    parameters.extend(hold.follows.as_deref());
    let unchanged = if hold.follows.is_some() { "AND details = $4" } else { "" };
    let take = format!(
        "DELETE FROM audit_holds WHERE {LIVE} AND id = $2 AND state = $3 {unchanged} RETURNING ''"
    );
    if database.rows(&take, &parameters).await?.is_empty() {
        return Ok(false);
    }
    insert(database, hold).await?;
    if let Some(approved_at) = hold.approved_at
        && has_ended(database, &hold.id, approved_at).await?
    {
        tracing::error!(
            request = hold.id,
            "an approval that had ended was back in the store, and does not count"
        );
        return Ok(false);
    }
    Ok(true)
}

/// Whether the trail shows that this approval was used or withdrawn. Only the records since it are read.
async fn has_ended(
    database: &mut Database,
    id: &str,
    approved_at: SystemTime,
) -> Result<bool, StoreError> {
    let since = stretch::just_below(approved_at.checked_sub(CLOCK_SLACK).unwrap_or(approved_at));
    let ending =
        "audit_records WHERE id > $1 AND approval = $2 AND outcome IN ('started', 'declined')";
    Ok(database.count(ending, &[&since, id]).await? > 0)
}

pub(crate) async fn get(database: &mut Database, id: &str) -> Result<Option<Hold>, StoreError> {
    Ok(select(database, "WHERE id = $1", &[id]).await?.pop())
}

pub(crate) async fn waiting(
    database: &mut Database,
    query: &HoldQuery,
    count: usize,
) -> Result<Vec<Hold>, StoreError> {
    let mut conditions = Conditions::default();
    conditions.add(&now(), |_| format!("{LIVE} AND state = 'waiting'"));
    conditions.add_tenancy(&query.tenant);
    for (comparison, value) in [("caller =", &query.caller_key), ("id >", &query.after)] {
        if let Some(value) = value {
            conditions.add(&storable(value), |value| format!("{comparison} {value}"));
        }
    }
    let rest = format!("WHERE {} ORDER BY id LIMIT {count}", conditions.clauses.join(" AND "));
    select(database, &rest, &Vec::from_iter(conditions.parameters.iter().map(String::as_str))).await
}

pub(crate) async fn count_waiting(database: &mut Database) -> Result<u64, StoreError> {
    database.count(&format!("audit_holds WHERE {LIVE} AND state = 'waiting'"), &[&now()]).await
}

/// Erases some of those that have expired, and drops some old ones. Says whether there was any.
pub(crate) async fn sweep(database: &mut Database) -> Result<bool, StoreError> {
    let long_ago = SystemTime::now().checked_sub(REMEMBERED_FOR).unwrap_or(SystemTime::UNIX_EPOCH);
    let steps = [
        (ERASE, "fingerprint IS NOT NULL AND expires <= $1", now()),
        ("DELETE FROM audit_holds", "expires <= $1", written(long_ago)),
    ];
    let mut has_swept = false;
    for (change, condition, time) in steps {
        let due = format!("(SELECT id FROM audit_holds WHERE {condition} LIMIT {SWEPT_AT_ONCE})");
        // An idle server only reads.
        if database.count(&format!("{due} AS due"), &[&time]).await? > 0 {
            database
                .write(&format!("{change} WHERE {condition} AND id IN {due}"), &[&time])
                .await?;
            has_swept = true;
        }
    }
    Ok(has_swept)
}

/// Whether any hold still has something to erase. False for a role that may not look.
pub(crate) async fn has_any_open(database: &mut Database) -> bool {
    let any = "(SELECT 1 FROM audit_holds WHERE fingerprint IS NOT NULL LIMIT 1) AS one";
    database.has_additions() && database.count(any, &[]).await.is_ok_and(|count| count > 0)
}

/// Finds out at the start that the role lacks a right.
pub(crate) async fn check_rights(database: &mut Database) -> Result<(), StoreError> {
    let nothing = format!(
        "{ERASE} WHERE false; DELETE FROM audit_holds WHERE false;
        INSERT INTO audit_holds SELECT * FROM audit_holds WHERE false"
    );
    database.write(&nothing, &[]).await
}
