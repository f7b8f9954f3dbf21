//! A connection to a store that has an audit trail, and what that store has beyond format 1.

mod format;

use std::ops::{Deref, DerefMut};

use platform_store::{Access, Addition, Address, Connection, StoreError};

const ADDITIONS: [Addition; 5] =
    [format::SEALS, format::REASONS, format::GROUPS, format::STATE, format::MEMORY];

pub(crate) struct Database {
    connection: Connection,
    /// The names of the additions that it is known to have.
    additions: Vec<&'static str>,
}

impl Database {
    /// Creates the store if need be. Only a starting server and `audit migrate` do.
    pub(crate) async fn open_or_create(address: &Address) -> Result<Self, StoreError> {
        let mut database = Self::connect(address, Access::Create).await?;
        format::create(&mut database).await?;
        database.look_for_additions().await?;
        Ok(database)
    }

    /// Opens a store that must already be there.
    pub(crate) async fn open_to_write(address: &Address) -> Result<Self, StoreError> {
        Self::open(address, Access::Write).await
    }

    /// Opens a store that must already be there, and changes nothing in it.
    pub(crate) async fn open_to_read(address: &Address) -> Result<Self, StoreError> {
        Self::open(address, Access::Read).await
    }

    async fn open(address: &Address, access: Access) -> Result<Self, StoreError> {
        let mut database = Self::connect(address, access).await?;
        format::expect(&mut database).await?;
        database.look_for_additions().await?;
        Ok(database)
    }

    /// Whether the store has every column and table that this release writes.
    pub(crate) fn is_up_to_date(&self) -> bool {
        ADDITIONS.iter().all(|addition| self.has(addition))
    }

    fn has(&self, addition: &Addition) -> bool {
        self.additions.contains(&addition.name)
    }

    pub(crate) fn has_memory(&self) -> bool {
        self.has(&format::MEMORY)
    }

    /// Whether it has seals, held calls, and the columns that came with them.
    pub(crate) fn has_additions(&self) -> bool {
        self.has(&format::SEALS)
    }

    pub(crate) fn has_reasons(&self) -> bool {
        self.has_additions() && self.has(&format::REASONS)
    }

    pub(crate) fn has_groups(&self) -> bool {
        self.has_reasons() && self.has(&format::GROUPS)
    }

    /// Another process may add them at any time.
    pub(crate) async fn look_for_additions(&mut self) -> Result<(), StoreError> {
        for addition in ADDITIONS {
            if !self.has(&addition) && addition.is_in(self).await? {
                self.additions.push(addition.name);
            }
        }
        Ok(())
    }

    /// Adds them. After a failure the connection serves as before.
    pub(crate) async fn migrate(&mut self) -> Result<(), StoreError> {
        platform_store::migrate(self, &ADDITIONS, format::POSTGRES_SHARE_RIGHTS).await?;
        self.additions = ADDITIONS.map(|addition| addition.name).into();
        Ok(())
    }

    /// Nothing is written to a store that lacks them.
    pub(crate) async fn bring_up_to_date(&mut self) -> Result<(), StoreError> {
        if self.is_up_to_date() {
            return Ok(());
        }
        self.migrate().await.map_err(|error| {
            let remedy = "run `platform audit migrate` as the owner of the tables";
            StoreError::new(format!(
                "the store is of an older format, and cannot be extended: {error}; {remedy}"
            ))
        })
    }

    async fn connect(address: &Address, access: Access) -> Result<Self, StoreError> {
        Ok(Self { connection: Connection::open(address, access).await?, additions: Vec::new() })
    }

    pub(crate) async fn close(self) {
        self.connection.close().await;
    }
}

impl Deref for Database {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Database {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}
