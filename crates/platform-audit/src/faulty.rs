use platform_hosting::{
    AuditRecord, AuditSink, BoxError, Declare, Tenancy,
    hold::{Hold, HoldQuery, HoldState, HoldStore},
    memory::{Applied, Change, Holder, Ledger, Sheet, Sheets},
    state::{Entry, StateStore},
};

/// Stands for a store whose settings are faulty. Startup fails for that, and must not also complain
/// that there is no durable sink, or nowhere to hold a call.
pub(crate) struct Faulty;

impl Faulty {
    pub(crate) fn declare(declare: &mut Declare<'_>) {
        declare.hold_store(Self);
        declare.state_store(Self);
        declare.ledger(Self);
    }
}

fn fail<T>() -> Result<T, BoxError> {
    Err("the store's settings are faulty".into())
}

impl AuditSink for Faulty {
    async fn record(&self, _: &AuditRecord) -> Result<(), BoxError> {
        fail()
    }

    fn is_durable(&self) -> bool {
        true
    }
}

impl HoldStore for Faulty {
    async fn hold(&self, _: &Hold, _: usize) -> Result<Option<Hold>, BoxError> {
        fail()
    }

    async fn replace(&self, _: HoldState, _: &Hold, _: &AuditRecord) -> Result<bool, BoxError> {
        fail()
    }

    async fn get(&self, _: &str) -> Result<Option<Hold>, BoxError> {
        fail()
    }

    async fn waiting(&self, _: &HoldQuery, _: usize) -> Result<Vec<Hold>, BoxError> {
        fail()
    }

    async fn count_waiting(&self) -> Result<u64, BoxError> {
        fail()
    }
}

impl Ledger for Faulty {
    async fn open(&self, _: std::time::Duration) -> Result<(), BoxError> {
        fail()
    }

    async fn change(
        &self,
        _: Change,
        _: Option<&AuditRecord>,
        _: Option<&Hold>,
    ) -> Result<Applied, BoxError> {
        fail()
    }

    async fn sheets(&self, _: &[&Holder]) -> Result<Sheets, BoxError> {
        fail()
    }

    async fn list(&self, _: &Tenancy, _: &str, _: usize) -> Result<Vec<Sheet>, BoxError> {
        fail()
    }
}

impl StateStore for Faulty {
    async fn get(&self, _: &str, _: &str) -> Result<Option<Entry>, BoxError> {
        fail()
    }

    async fn list(
        &self,
        _: &str,
        _: Option<&str>,
        _: &str,
        _: usize,
    ) -> Result<Vec<Entry>, BoxError> {
        fail()
    }

    async fn put(&self, _: &Entry, _: Option<&str>) -> Result<bool, BoxError> {
        fail()
    }

    async fn add(&self, _: &Entry) -> Result<bool, BoxError> {
        fail()
    }

    async fn remove(&self, _: &str, _: &[&str]) -> Result<bool, BoxError> {
        fail()
    }
}
