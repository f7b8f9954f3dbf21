use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Instant,
};

use super::{Operation, Serving, TraceContext};
use crate::AuditOutcome;

/// Is told of what the host does, to count or to trace it.
///
/// Its methods run within calls, so they must not wait. A panic in one is contained.
///
/// ```
/// use std::time::Instant;
/// use platform_hosting::observe::{Ended, Observer, Operation, Watch};
///
/// struct SlowCalls;
/// struct Stopwatch(Instant);
///
/// impl Observer for SlowCalls {
///     fn began(&self, _: &Operation<'_>) -> Option<Box<dyn Watch>> {
///         Some(Box::new(Stopwatch(Instant::now())))
///     }
/// }
///
/// impl Watch for Stopwatch {
///     fn ended(self: Box<Self>, ended: &Ended<'_>) {
///         if self.0.elapsed().as_secs() > 5 {
///             tracing::warn!(outcome = ended.outcome(), "that was slow");
///         }
///     }
/// }
/// ```
pub trait Observer: Send + Sync + 'static {
    /// An operation begins. What this gives is told how it ends.
    fn began(&self, operation: &Operation<'_>) -> Option<Box<dyn Watch>>;

    /// A request was turned away before it had a caller.
    fn refused_credential(&self, refusal: CredentialRefusal) {
        let _ = refusal;
    }

    /// A call was denied or held.
    fn stopped_by_rule(&self, stop: &RuleStop<'_>) {
        let _ = stop;
    }

    /// A generation begins to serve, at startup or after a reload.
    fn serving(&self, generation: &Serving) {
        let _ = generation;
    }

    /// A reload was tried, and has succeeded or has changed nothing.
    fn reloaded(&self, has_succeeded: bool) {
        let _ = has_succeeded;
    }
}

/// One observer's view of one operation.
pub trait Watch: Send + Sync {
    /// The span that it has opened, if any. Work that the operation causes is a child of that.
    fn trace(&self) -> Option<TraceContext> {
        None
    }

    /// The operation is over.
    fn ended(self: Box<Self>, ended: &Ended<'_>);
}

/// How an operation ended.
#[derive(Debug)]
pub struct Ended<'a> {
    outcome: &'a str,
    error_type: Option<&'a str>,
    is_callers_mistake: bool,
}

impl<'a> Ended<'a> {
    /// With what [`outcome`](Self::outcome) and [`error_type`](Self::error_type) are to give.
    pub fn new(outcome: &'a str, error_type: Option<&'a str>) -> Self {
        Self { outcome, error_type, is_callers_mistake: false }
    }

    /// For a request that was served, its [audit outcome](crate::AuditOutcome). For one that was sent,
    /// HTTP's status, or a word such as `succeeded`, `unreachable`, `timed_out` or `cancelled`.
    pub fn outcome(&self) -> &'a str {
        self.outcome
    }

    /// OpenTelemetry's `error.type`, if it failed.
    pub fn error_type(&self) -> Option<&'a str> {
        self.error_type
    }

    /// Whether it failed for what its caller asked, such as an object that does not exist. The tool
    /// itself is then sound.
    pub fn is_callers_mistake(&self) -> bool {
        self.is_callers_mistake
    }
}

/// What has denied or held a call. No text of it is a caller's.
#[derive(Debug)]
#[non_exhaustive]
pub struct RuleStop<'a> {
    /// The code that begins the record's reason, such as `never` or `missing_permission`.
    pub reason: &'a str,
    /// The rule, grant or permission concerned. It is empty if there is none.
    pub rule: &'a str,
    /// That of the call.
    pub outcome: &'a AuditOutcome,
}

/// Why a request has no caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CredentialRefusal {
    /// It has no credential, like the first request of a client that signs in with OAuth.
    Missing,
    /// Its credential is unknown, expired or otherwise bad.
    Invalid,
    /// Its credential could not be checked.
    Unchecked,
}

/// The declared observers as one. Cheap to clone.
#[derive(Clone, Default)]
pub struct Observers(Option<Arc<Declared>>);

type Declared = AssertUnwindSafe<Vec<Box<dyn Observer>>>;

impl Observers {
    pub(crate) fn new(observers: Vec<Box<dyn Observer>>) -> Self {
        Self((!observers.is_empty()).then(|| Arc::new(AssertUnwindSafe(observers))))
    }

    /// Whether nobody is watching, so that an operation need not be described.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Tells each of them that an operation begins.
    pub fn begin(&self, operation: &Operation<'_>) -> Observation {
        let mut observation = Observation::default();
        for observer in self.each() {
            contained(|| {
                if let Some(watch) = observer.began(operation) {
                    observation.trace = observation.trace.take().or_else(|| watch.trace());
                    observation.watches.push(watch);
                }
            });
        }
        observation
    }

    /// See [`Observer::stopped_by_rule`].
    pub fn stopped_by_rule(&self, reason: &str, rule: &str, outcome: &AuditOutcome) {
        for observer in self.each() {
            contained(|| observer.stopped_by_rule(&RuleStop { reason, rule, outcome }));
        }
    }

    pub(crate) fn refused_credential(&self, refusal: CredentialRefusal) {
        for observer in self.each() {
            contained(|| observer.refused_credential(refusal));
        }
    }

    pub(crate) fn serving(&self, generation: &Serving) {
        for observer in self.each() {
            contained(|| observer.serving(generation));
        }
    }

    pub(crate) fn reloaded(&self, has_succeeded: bool) {
        for observer in self.each() {
            contained(|| observer.reloaded(has_succeeded));
        }
    }

    fn each(&self) -> &[Box<dyn Observer>] {
        self.0.as_ref().map_or(&[], |all| &all.0)
    }
}

impl std::fmt::Debug for Observers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Observers").field(&self.each().len()).finish()
    }
}

/// An operation that is under way. If this is dropped, it ends as `cancelled`.
#[derive(Default)]
#[must_use]
pub struct Observation {
    watches: Vec<Box<dyn Watch>>,
    trace: Option<TraceContext>,
    deadline: Option<Instant>,
    is_callers_mistake: bool,
}

impl Observation {
    /// If it is dropped after `deadline`, it has `timed_out`, and was not `cancelled`.
    pub fn with_deadline(mut self, deadline: Instant) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// See [`Ended::is_callers_mistake`].
    #[doc(hidden)]
    pub fn blame_caller(&mut self) {
        self.is_callers_mistake = true;
    }

    /// Its own span, if an observer traces it.
    pub fn trace(&self) -> Option<&TraceContext> {
        self.trace.as_ref()
    }

    /// See [`Ended`]. Both words become labels, so neither may come from a caller.
    pub fn end(mut self, outcome: &str, error: Option<&str>) {
        self.tell(outcome, error);
    }

    fn tell(&mut self, outcome: &str, error: Option<&str>) {
        let ended =
            Ended { is_callers_mistake: self.is_callers_mistake, ..Ended::new(outcome, error) };
        for watch in self.watches.drain(..) {
            contained(|| watch.ended(&ended));
        }
    }
}

impl Drop for Observation {
    fn drop(&mut self) {
        let is_late = |deadline| !self.watches.is_empty() && deadline <= Instant::now();
        let why = if self.deadline.is_some_and(is_late) { "timed_out" } else { "cancelled" };
        self.tell(why, Some(why));
    }
}

impl std::fmt::Debug for Observation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Observation").field("trace", &self.trace).finish_non_exhaustive()
    }
}

/// The panic hook has reported it.
fn contained(observe: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(observe));
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::observe::OperationKind;

    struct Panicking;

    impl Observer for Panicking {
        fn began(&self, _: &Operation<'_>) -> Option<Box<dyn Watch>> {
            panic!("a faulty observer")
        }
    }

    #[derive(Clone, Default)]
    struct Outcomes(Arc<Mutex<Vec<String>>>);

    impl Observer for Outcomes {
        fn began(&self, _: &Operation<'_>) -> Option<Box<dyn Watch>> {
            Some(Box::new(self.clone()))
        }
    }

    impl Watch for Outcomes {
        fn ended(self: Box<Self>, ended: &Ended<'_>) {
            self.0.lock().unwrap().push(ended.outcome().to_owned());
        }
    }

    #[test]
    fn each_operation_ends_once_whatever_another_observer_does() {
        let outcomes = Outcomes::default();
        let observers = Observers::new(vec![Box::new(Panicking), Box::new(outcomes.clone())]);
        let operation = Operation::new(OperationKind::Served, "test");
        observers.begin(&operation).end("succeeded", None);
        drop(observers.begin(&operation));
        assert_eq!(*outcomes.0.lock().unwrap(), ["succeeded", "cancelled"]);
    }
}
