//! The store of sign-ins, accounts, suspensions and notices: the table `audit_state`.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use platform_hosting::{
    BoxError,
    state::{Entry, StateStore},
};
use platform_store::{
    Address, Cause, Parameters, StoreError, Transaction,
    sql::{self, Dialect, written},
};
use tokio::{
    sync::{oneshot, watch},
    time::{sleep, timeout},
};

use crate::{
    line::Line,
    state_table::{COLUMNS, parse, values},
};

const INSERT: &str =
    "INSERT INTO audit_state VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (kind, id) DO UPDATE";
const SET: &str = "SET owner = $3, expires = $4, version = $5, content = $6";
const SWEEP_EVERY: Duration = Duration::from_secs(60);
const LONGEST_SWEEP: Duration = Duration::from_secs(10);
const LONGEST_CLOSE: Duration = Duration::from_secs(4);
const NO_CHANGE: &str = "UPDATE audit_state SET version = '' WHERE false;
    DELETE FROM audit_state WHERE false; INSERT INTO audit_state SELECT * FROM audit_state WHERE false";

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct Entries {
    changing: Arc<Line>,
    /// A caller's token is checked on this one, and waits for no commit.
    reading: Arc<Line>,
    /// True once any generation keeps entries.
    is_in_use: watch::Sender<bool>,
}

fn now() -> String {
    written(SystemTime::now())
}

impl Entries {
    pub(crate) fn new(address: &Address) -> Self {
        Self {
            changing: Line::new(address, &None),
            reading: Line::new(address, &None),
            is_in_use: watch::Sender::new(false),
        }
    }

    /// Once it is in use, drops what has expired, until `stop` completes. Then it closes the connections.
    pub(crate) async fn keep_tidy(self, stop: oneshot::Receiver<()>) {
        let tidying = async {
            let _ = self.is_in_use.subscribe().wait_for(|is_in_use| *is_in_use).await;
            loop {
                let late = |_| StoreError::new("the store did not answer in time");
                let swept = timeout(LONGEST_SWEEP, self.sweep()).await.map_err(late).flatten();
                if let Err(error) = swept {
                    tracing::warn!(%error, "sign-ins and notices that have ended were not dropped yet");
                }
                sleep(SWEEP_EVERY).await;
            }
        };
        tokio::select! {
            _ = stop => {}
            () = tidying => {}
        }
        let closing = async {
            self.changing.close().await;
            self.reading.close().await;
        };
        let _ = timeout(LONGEST_CLOSE, closing).await;
    }

    async fn sweep(&self) -> Result<(), StoreError> {
        let mut lent = self.changing.lend().await?;
        lent.database().write("DELETE FROM audit_state WHERE expires <= $1", &[&now()]).await?;
        lent.give_back();
        Ok(())
    }

    async fn select(&self, rest: &str, parameters: Parameters<'_>) -> Result<Vec<Entry>, BoxError> {
        let mut lent = self.reading.lend().await?;
        let columns = lent.database().dialect().row(&COLUMNS);
        let sql = format!("SELECT {columns} FROM audit_state WHERE {rest}");
        let rows = lent.database().rows(&sql, parameters).await?;
        lent.give_back();
        let damaged = || "a row of `audit_state` is damaged; delete it".into();
        rows.iter().map(|row| parse(row).ok_or_else(damaged)).collect()
    }

    /// Whether the statement found a row to change.
    async fn change(
        &self,
        statement: impl FnOnce(Dialect) -> String,
        parameters: Parameters<'_>,
    ) -> Result<bool, BoxError> {
        let mut lent = self.changing.lend().await?;
        let database = lent.database();
        let statement = statement(database.dialect());
        database.begin(Transaction::Change).await?;
        let changed = database.rows(&format!("{statement} RETURNING id"), parameters).await?;
        database.commit().await?;
        lent.give_back();
        Ok(!changed.is_empty())
    }
}

impl StateStore for Entries {
    async fn open(&self) -> Result<(), BoxError> {
        // Its rights are checked once, so that a store which is away refuses no later reload.
        if *self.is_in_use.borrow() {
            return Ok(());
        }
        let mut lent = self.changing.lend().await?;
        if let Err(error) = lent.database().write(NO_CHANGE, &[]).await
            && error.cause != Cause::Contention
        {
            let remedy = "run `platform audit migrate` as the owner of the tables";
            return Err(format!(
                "sign-ins, accounts and notices cannot be kept: {error}; {remedy}"
            )
            .into());
        }
        lent.give_back();
        self.is_in_use.send_replace(true);
        Ok(())
    }

    async fn get(&self, kind: &str, id: &str) -> Result<Option<Entry>, BoxError> {
        let found =
            self.select("kind = $1 AND id = $2 AND expires > $3", &[kind, id, &now()]).await;
        Ok(found?.pop())
    }

    async fn list(
        &self,
        kind: &str,
        owner: Option<&str>,
        after: &str,
        count: usize,
    ) -> Result<Vec<Entry>, BoxError> {
        let now = now();
        let mut parameters = vec![kind, after, &now];
        parameters.extend(owner);
        let owned = if owner.is_some() { "AND owner = $4" } else { "" };
        let rest =
            format!("kind = $1 AND id > $2 AND expires > $3 {owned} ORDER BY id LIMIT {count}");
        self.select(&rest, &parameters).await
    }

    async fn put(&self, entry: &Entry, replaces: Option<&str>) -> Result<bool, BoxError> {
        let values = values(entry);
        let mut parameters = Vec::from_iter(values.iter().map(String::as_str));
        parameters.extend(replaces);
        let statement = match replaces {
            Some(_) => {
                format!("UPDATE audit_state {SET} WHERE kind = $1 AND id = $2 AND version = $7")
            }
            None => format!("{INSERT} {SET}"),
        };
        self.change(|_| statement, &parameters).await
    }

    async fn add(&self, entry: &Entry) -> Result<bool, BoxError> {
        let (values, now) = (values(entry), now());
        let parameters = Vec::from_iter(values.iter().chain([&now]).map(String::as_str));
        self.change(|_| format!("{INSERT} {SET} WHERE audit_state.expires <= $7"), &parameters)
            .await
    }

    async fn remove(&self, kind: &str, ids: &[&str]) -> Result<bool, BoxError> {
        let statement = |dialect: Dialect| {
            format!("DELETE FROM audit_state WHERE kind = $1 AND {}", dialect.is_among("id", "$2"))
        };
        self.change(statement, &[kind, &sql::list(ids.iter().copied())]).await
    }
}
