use std::error::Error;

/// An error could name itself as its source.
const MAX_CAUSES: usize = 32;

/// An error and the whole chain of its sources, on one line: "cannot load: cannot connect: refused".
///
/// A source that the message before it already quotes is not repeated.
pub fn causes(error: &dyn Error) -> String {
    let mut line = error.to_string();
    let sources = std::iter::successors(error.source(), |source| Error::source(*source));
    for source in sources.take(MAX_CAUSES) {
        let message = source.to_string();
        if !line.ends_with(&message) {
            line = format!("{line}: {message}");
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::causes;
    use std::error::Error;

    type BoxError = Box<dyn Error + Send + Sync>;

    #[derive(Debug, thiserror::Error)]
    #[error("{0}")]
    struct Layer(&'static str, #[source] BoxError);

    #[test]
    fn every_cause_is_given_once() {
        let quoting = Layer("cannot connect: refused", "refused".into());
        assert_eq!(
            causes(&Layer("cannot load", quoting.into())),
            "cannot load: cannot connect: refused"
        );
        assert_eq!(causes(&Layer("a", Layer("b", "c".into()).into())), "a: b: c");
    }
}
