//! Records in the order of their ids, a page at a time.

use std::collections::VecDeque;

use platform_hosting::AuditRecord;
use platform_store::StoreError;

use crate::{
    AuditFilter,
    database::Database,
    row::{self, Row},
    stretch::{self, Stretch},
};

const PAGE: usize = 1000;

#[derive(Clone, Copy)]
pub(crate) enum Order {
    OldestFirst,
    NewestFirst,
}

/// Records being read, from [`AuditStore::records`](crate::AuditStore::records).
pub struct AuditRecords<'a> {
    database: &'a mut Database,
    filter: AuditFilter,
    order: Order,
    /// What is still to be read.
    stretches: VecDeque<Stretch>,
    /// The last id that was read from the first of them.
    reached: Option<String>,
    /// How many rows the next page may have.
    limit: usize,
    page: VecDeque<String>,
}

impl<'a> AuditRecords<'a> {
    /// No more than `wanted` are looked for at first, since each further one may be far to seek.
    pub(crate) fn new(
        database: &'a mut Database,
        filter: AuditFilter,
        order: Order,
        wanted: usize,
    ) -> Self {
        let mut stretches = stretch::covering(filter.since, filter.until);
        // Given two upper bounds, SQLite may begin at the higher one.
        if let Some(before) = &filter.before {
            for stretch in stretches.iter_mut().filter(|stretch| stretch.last > *before) {
                stretch.last.clone_from(before);
            }
        }
        if let Order::NewestFirst = order {
            stretches.reverse();
        }
        let stretches = stretches.into();
        let limit = wanted.clamp(1, PAGE);
        Self { database, filter, order, stretches, reached: None, limit, page: VecDeque::new() }
    }

    /// The newest `count`, newest first.
    pub(crate) async fn latest(
        database: &'a mut Database,
        filter: AuditFilter,
        count: usize,
    ) -> Result<Vec<AuditRecord>, StoreError> {
        let mut records = Self::new(database, filter, Order::NewestFirst, count);
        let mut latest = Vec::new();
        while latest.len() < count
            && let Some(record) = records.next().await?
        {
            latest.push(record);
        }
        Ok(latest)
    }

    /// The next record, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<AuditRecord>, StoreError> {
        loop {
            while let Some(row) = self.page.pop_front() {
                let record = Row::parse(&row)?.into_record()?;
                if self.filter.admits(&record) {
                    return Ok(Some(record));
                }
            }
            let Some(stretch) = self.stretches.front() else { return Ok(None) };
            self.database.look_for_additions().await?;
            let (sql, parameters) = self.query(stretch);
            let parameters = Vec::from_iter(parameters.iter().map(String::as_str));
            self.page = self.database.rows(&sql, &parameters).await?.into();
            if let Some(last) = self.page.get(self.limit - 1) {
                self.reached = Some(Row::parse(last)?.id().to_owned());
                self.limit = (self.limit * 2).min(PAGE);
            } else {
                self.reached = None;
                self.stretches.pop_front();
            }
        }
    }

    fn query(&self, Stretch { after, last }: &Stretch) -> (String, Vec<String>) {
        let (after, upper, last, direction) = match (self.order, &self.reached) {
            (Order::OldestFirst, reached) => (reached.as_ref().unwrap_or(after), "<=", last, "ASC"),
            (Order::NewestFirst, None) => (after, "<=", last, "DESC"),
            (Order::NewestFirst, Some(reached)) => (after, "<", reached, "DESC"),
        };
        let mut conditions = self.filter.conditions(self.database);
        conditions.add(after, |after| format!("id > {after}"));
        conditions.add(last, |last| format!("id {upper} {last}"));
        let sql = format!(
            "SELECT {} FROM audit_records WHERE {} ORDER BY id {direction} LIMIT {}",
            self.database.dialect().row(row::columns(self.database)),
            conditions.clauses.join(" AND "),
            self.limit,
        );
        (sql, conditions.parameters)
    }
}

impl std::fmt::Debug for AuditRecords<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AuditRecords").field("filter", &self.filter).finish_non_exhaustive()
    }
}
