//! A compiled schema, whose work the [meter](super::meter) can stop.

use fancy_regex::Regex;
use jsonschema::{Draft, ValidationError};
use serde_json::Value;

use crate::{
    InvalidSchema,
    backtracking::{self, Backtracking, Pattern},
    javascript::with_respelt_patterns,
    listed::{LISTED, Listed},
    metered::Metered,
};

/// A compiled schema, whose work counts against the [meter](crate::meter).
pub struct Validator {
    compiled: jsonschema::Validator<Metered>,
    key_patterns: Vec<Regex>,
}

impl Validator {
    pub(crate) fn new(schema: &Value, draft: Draft) -> Result<Self, ValidationError<'static>> {
        Self::build(schema, draft, false)
    }

    /// For a schema that may have the [keyword of rules](super::listed).
    #[doc(hidden)]
    pub fn for_rule(schema: &Value) -> Result<Self, InvalidSchema> {
        Self::build(schema, Draft::Draft202012, true).map_err(|error| {
            let message = error.masked_with("a value in it").to_string();
            let help = "give each keyword the kind of value that it takes";
            InvalidSchema::new(error.instance_path().as_str(), message, help)
        })
    }

    fn build(
        schema: &Value,
        draft: Draft,
        is_rule: bool,
    ) -> Result<Self, ValidationError<'static>> {
        let schema = &with_respelt_patterns(schema);
        // `format` is an annotation in 2020-12, and is treated as one in every dialect alike.
        let mut options = jsonschema::options_for::<Metered>()
            .with_draft(draft)
            .should_validate_formats(false)
            .offline();
        if is_rule {
            options =
                options.with_keyword(LISTED, |_, listed, _| Ok(Box::new(Listed::new(listed))));
        }
        let mut compiled = options.build(schema)?;
        let backtracking = Backtracking::in_schema(schema);
        if backtracking.for_text {
            compiled = options
                .with_keyword("pattern", |_, pattern, _| Ok(Box::new(Pattern::new(pattern)?)))
                .build(schema)?;
        }
        Ok(Self { compiled, key_patterns: backtracking.for_keys })
    }

    /// Whether `value` meets the schema.
    pub fn is_valid(&self, value: &Value) -> bool {
        backtracking::rehearse_keys(&self.key_patterns, value);
        self.compiled.is_valid(value)
    }

    /// The errors of a value that [is not valid](Self::is_valid). All are built, however few are taken.
    pub(crate) fn errors<'a>(
        &'a self,
        invalid: &'a Value,
    ) -> impl Iterator<Item = ValidationError<'a>> {
        self.compiled.iter_errors(invalid)
    }

    pub(crate) fn first_error<'a>(&self, invalid: &'a Value) -> Option<ValidationError<'a>> {
        self.compiled.validate(invalid).err()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::{super::meter, *};

    const LOOK_AHEAD: &str = r"(?=.*\d)(?=.*[a-z])";

    fn verdict(schema: &Value, value: &Value, limit: Duration) -> Option<bool> {
        let validator = Validator::new(schema, Draft::Draft202012).unwrap();
        meter::within(limit, || validator.is_valid(value))
    }

    /// Unmetered, each of these takes from seconds to minutes.
    #[test]
    fn costly_work_of_every_kind_is_stopped() {
        let long = "a".repeat(400_000);
        let numbers = Value::from_iter((0..20_000).map(|number| json!([number])));
        let cases = [
            (json!({ "pattern": LOOK_AHEAD }), json!(long)),
            (json!({ "not": { "pattern": LOOK_AHEAD } }), json!(long)),
            (json!({ "pattern": "^(?:(?=.*x).)*$" }), json!(long.clone() + "x")),
            (json!({ "patternProperties": { LOOK_AHEAD: false } }), json!({ &long: 1 })),
            (json!({ "propertyNames": { "pattern": LOOK_AHEAD } }), json!({ &long: 1 })),
            (json!({ "items": { "enum": numbers } }), json!(vec![[19_999]; 50_000])),
        ];
        for (number, (schema, value)) in cases.iter().enumerate() {
            assert_eq!(verdict(schema, value, Duration::from_millis(5)), None, "case {number}");
        }
    }

    #[test]
    fn a_long_text_that_is_cheap_to_match_passes() {
        let schema = json!({ "pattern": LOOK_AHEAD });
        let text = json!("a".repeat(200_000) + "1");
        assert_eq!(verdict(&schema, &text, Duration::from_secs(600)), Some(true));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_verdict_is_that_of_the_unmetered_validator(
            pattern in r"\^?(\(\?[=!]\.\*[ab1]\)|\(\?<[=!][ab]\)|\(a\|b\)\\1|[ab.]|\\d|\\w\+|\\s|\[a-b\]\*){1,4}\$?",
            texts in prop::collection::vec("[ab1 é\n]{0,5}", 1..4),
        ) {
            let schema = json!({
                "properties": { "list": { "items": { "anyOf": [{ "pattern": pattern }, { "pattern": "^1$" }] }, "uniqueItems": true } },
                "patternProperties": { &pattern: { "type": "array", "maxItems": 2 } },
            });
            let plain = jsonschema::draft202012::new(&schema).unwrap();
            for value in [json!({ "list": texts }), json!({ &texts[0]: 1 })] {
                let verdict = verdict(&schema, &value, Duration::from_secs(600));
                prop_assert_eq!(verdict, Some(plain.is_valid(&value)));
            }
        }
    }
}
