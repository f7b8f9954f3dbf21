use std::{error::Error, fmt, sync::Arc};

use platform_hosting::{AuditOutcome, BoxError};

/// Why a handler gave no result. It has one text for the model, and perhaps another for the log.
///
/// `?` turns any error into an [`internal`](Self::internal) one, so nothing reaches the model
/// unless you say so. That is also why it cannot itself be a `std::error::Error`, and why you cannot
/// write a `From` of your own. To say once what the model sees of your error type, use
/// [`ToolTable::explain`](crate::ToolTable::explain).
#[derive(Debug)]
pub struct ToolError {
    pub(crate) fault: Fault,
    pub(crate) message: String,
    pub(crate) cause: Option<BoxError>,
    pub(crate) had_no_effect: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Tool,
    Arguments,
    Denied,
    Unavailable,
    NotFound,
    NoAccount,
    /// Nobody has said what the model may know of it.
    Internal,
    /// A question has no answer yet.
    Unanswered,
}

impl ToolError {
    /// A failure that the model is told of in these words. They are not logged.
    pub fn new(message: impl Into<String>) -> Self {
        Self { fault: Fault::Tool, message: message.into(), cause: None, had_no_effect: false }
    }

    /// Arguments that break a rule which the schema cannot express. Say which rule.
    pub fn invalid_arguments(message: impl fmt::Display) -> Self {
        Self { fault: Fault::Arguments, ..Self::new(format!("Invalid arguments: {message}")) }
    }

    /// What the arguments name does not exist. For a tool it is as [`new`](Self::new). For a resource,
    /// the client gets the protocol's error for that.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self { fault: Fault::NotFound, ..Self::new(message) }
    }

    /// This caller may not do this. The model is told in these words, and the trail has `denied`.
    pub fn denied(message: impl Into<String>) -> Self {
        Self { fault: Fault::Denied, ..Self::new(message) }
    }

    /// Something that the tool needs is down, and the call had no effect. The model is told in
    /// these words, and the trail has `unavailable`.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self { fault: Fault::Unavailable, had_no_effect: true, ..Self::new(message) }
    }

    /// The caller must connect their [account](crate::Account), and the call had no effect. The model is
    /// told in these words, followed by the link, and the trail has `account_required`.
    pub fn account_required(message: impl Into<String>) -> Self {
        Self { fault: Fault::NoAccount, had_no_effect: true, ..Self::new(message) }
    }

    /// The call waits for the answers to what its [relay](crate::Relay::ask) was given.
    pub fn awaiting_answers() -> Self {
        let words = "This needs an answer from your user.";
        Self { fault: Fault::Unanswered, ..Self::new(words) }
    }

    /// A failure whose cause goes to the log. The model learns only that the tool failed.
    pub fn internal(cause: impl Into<BoxError>) -> Self {
        let message = "The tool failed with an internal error. The server's log has the cause.";
        Self { fault: Fault::Internal, ..Self::new(message).with_cause(cause) }
    }

    /// Adds detail for the log. Keep argument values out of it.
    #[must_use]
    pub fn with_cause(self, cause: impl Into<BoxError>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }

    /// Says whether the call surely had no effect. Only then is it given back what a budget has charged it.
    /// That is taken for so with [`unavailable`](Self::unavailable) and [`account_required`](Self::account_required).
    #[must_use]
    pub fn had_no_effect(self, is_sure: bool) -> Self {
        Self { had_no_effect: is_sure, ..self }
    }

    /// What the trail has for a call that ends in it.
    pub fn outcome(&self) -> AuditOutcome {
        match self.fault {
            Fault::Tool | Fault::NotFound | Fault::Internal => AuditOutcome::FAILED,
            Fault::Arguments => AuditOutcome::INVALID_ARGUMENTS,
            Fault::Denied => AuditOutcome::DENIED,
            Fault::Unavailable => AuditOutcome::UNAVAILABLE,
            Fault::NoAccount => AuditOutcome::ACCOUNT_REQUIRED,
            Fault::Unanswered => AuditOutcome::INPUT_REQUIRED,
        }
    }

    /// The first of its causes that is an `E`, also in a `Box` or an `Arc`.
    pub fn cause_of_type<E: Error + 'static>(&self) -> Option<&E> {
        let first: &(dyn Error + 'static) = self.cause.as_deref()?;
        std::iter::successors(Some(first), |&cause| cause.source()).find_map(|cause| {
            let boxed = || cause.downcast_ref::<Box<E>>().map(Box::as_ref);
            let shared = || cause.downcast_ref::<Arc<E>>().map(Arc::as_ref);
            cause.downcast_ref().or_else(boxed).or_else(shared)
        })
    }
}

type Explanation = Arc<dyn Fn(&ToolError) -> Option<ToolError> + Send + Sync>;

/// What a producer says that the model may know of internal errors.
#[derive(Clone, Default)]
pub(crate) struct Explanations(Vec<Explanation>);

impl Explanations {
    pub(crate) fn add<E: Error + 'static>(
        &mut self,
        explain: impl Fn(&E) -> Option<ToolError> + Send + Sync + 'static,
    ) {
        self.0.push(Arc::new(move |error| explain(error.cause_of_type()?)));
    }

    pub(crate) fn extend(&mut self, others: &Self) {
        self.0.extend(others.0.iter().cloned());
    }

    pub(crate) fn apply(&self, error: ToolError) -> ToolError {
        if error.fault != Fault::Internal {
            return error;
        }
        let Some(mut explained) = self.0.iter().find_map(|explain| explain(&error)) else {
            return error;
        };
        // An outage is the operator's business. Other causes may quote an argument.
        if explained.fault == Fault::Unavailable {
            explained.cause = explained.cause.or(error.cause);
        }
        explained
    }
}

impl fmt::Debug for Explanations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Explanations").field(&self.0.len()).finish()
    }
}

/// The text for the model.
impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: Into<BoxError>> From<E> for ToolError {
    fn from(cause: E) -> Self {
        Self::internal(cause)
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn a_wrapped_error_is_explained_and_an_outage_keeps_its_cause() {
        let mut explanations = Explanations::default();
        explanations.add(|error: &io::Error| match error.kind() {
            io::ErrorKind::NotFound => Some(ToolError::not_found("Gone")),
            _ => Some(ToolError::unavailable("Down")),
        });
        let gone = || io::Error::from(io::ErrorKind::NotFound);
        for error in [ToolError::from(Box::new(gone())), Arc::new(gone()).into()] {
            let explained = explanations.apply(error);
            assert_eq!((&*explained.message, explained.cause.is_none()), ("Gone", true));
        }
        let down = explanations.apply(io::Error::other("no route").into());
        assert_eq!(down.cause.unwrap().to_string(), "no route");
    }
}
