use platform_hosting::{
    AuditRecord, AuditSink, BoxError,
    hold::{Hold, HoldQuery, HoldState, HoldStore},
};

/// Stands for a store whose settings are faulty. Startup fails for that, and must not also complain
/// that there is no durable sink, or nowhere to hold a call.
pub(crate) struct Faulty;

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
