//! Holds enforcement, proofs and listings to a plain reference, on generated hosts and calls.
//!
//! The reference is written from the manual's words, and shares no code with the rules.

use caseless::default_case_fold_str;
use platform_hosting::{Config, Host, Principal, StartupFailure};
use platform_permissions::{Callers, Grant, Never, Permission};
use platform_schema::admits;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Map, Value, json};
use unicode_normalization::UnicodeNormalization;

use crate::{McpModule, Proof, Review, Tool, ToolCall, ToolTable};

type Where = Map<String, Value>;

mod reference {
    use super::*;

    fn table(condition: &Value) -> Value {
        match condition {
            Value::Object(_) => condition.clone(),
            Value::Array(_) => json!({ "enum": condition }),
            _ => json!({ "enum": [condition] }),
        }
    }

    /// `None` if the caller lacks the attribute.
    fn filled(condition: &Value, caller: &Principal) -> Option<Value> {
        let mut text = table(condition).to_string();
        for name in ["tenant", "subject"] {
            let placeholder = format!("\"{{caller.{name}}}\"");
            if text.contains(&placeholder) {
                let own =
                    if name == "subject" { caller.subject() } else { caller.attribute(name)? };
                text = text.replace(&placeholder, &json!(own).to_string());
            }
        }
        text.parse().ok()
    }

    /// Exact for every generated number, all of which are halves below 2^64.
    fn doubled(number: &Value) -> Option<i128> {
        let number = number.as_number()?;
        number
            .as_i128()
            .map(|whole| whole * 2)
            .or(number.as_f64().map(|float| (float * 2.0) as i128))
    }

    fn loosely(text: &str) -> String {
        let drawn = text.nfkc().filter(|one| !"\u{2061}\u{34f}\t".contains(*one));
        default_case_fold_str(&String::from_iter(drawn)).trim().to_owned()
    }

    fn is_same(listed: &Value, value: &Value, is_loose: bool) -> bool {
        match (listed, value) {
            (Value::String(listed), Value::String(text)) if is_loose => {
                loosely(listed) == loosely(text)
            }
            (Value::Number(_), Value::Number(_)) => doubled(listed) == doubled(value),
            _ => listed == value,
        }
    }

    fn has_its_type(condition: &Value, value: &Value) -> bool {
        condition.as_object().unwrap().iter().all(|(keyword, inner)| match keyword.as_str() {
            "enum" => inner
                .as_array()
                .unwrap()
                .iter()
                .any(|one| std::mem::discriminant(one) == std::mem::discriminant(value)),
            "maximum" | "exclusiveMinimum" => value.is_number(),
            "pattern" | "maxLength" => value.is_string(),
            "items" | "contains" => value.is_array(),
            "properties" => value.is_object(),
            _ => true,
        })
    }

    /// `forbids` is whether meeting it keeps a call from running.
    fn meets(keyword: &str, inner: &Value, value: &Value, forbids: bool, is_never: bool) -> bool {
        let judge = |inner: &Value, value: &Value| {
            if forbids { matches(inner, value, is_never) } else { is_admitted(inner, value) }
        };
        match keyword {
            "enum" => inner.as_array().unwrap().iter().any(|one| is_same(one, value, forbids)),
            "maximum" => doubled(value) <= doubled(inner),
            "exclusiveMinimum" => doubled(value) > doubled(inner),
            "pattern" if forbids => {
                loosely(value.as_str().unwrap()).starts_with(&inner.as_str().unwrap()[1..])
            }
            "pattern" => value.as_str().unwrap().starts_with(&inner.as_str().unwrap()[1..]),
            "maxLength" => {
                value.as_str().unwrap().chars().count() as u64 <= inner.as_u64().unwrap()
            }
            "items" if !forbids => value.as_array().unwrap().iter().all(|item| judge(inner, item)),
            "items" | "contains" => value.as_array().unwrap().iter().any(|item| judge(inner, item)),
            "properties" => {
                inner.as_object().unwrap().iter().all(|(name, inner)| judge(inner, &value[name]))
            }
            "not" if forbids => !is_admitted(inner, value),
            "not" => !matches(inner, value, false),
            other => panic!("`{other}` is not generated"),
        }
    }

    fn is_admitted(condition: &Value, value: &Value) -> bool {
        let is_about_a_list = condition.get("items").or(condition.get("contains")).is_some();
        !value.is_null()
            && has_its_type(condition, value)
            && !(is_about_a_list && *value == json!([]))
            && condition
                .as_object()
                .unwrap()
                .iter()
                .all(|(keyword, inner)| meets(keyword, inner, value, false, false))
    }

    /// Under a grant's `not`, an empty value is one like any other.
    fn matches(condition: &Value, value: &Value, is_never: bool) -> bool {
        let is_blank = condition.get("enum").is_some()
            && value.as_str().is_some_and(|text| loosely(text).is_empty());
        value.is_null()
            || is_blank
            || is_never && [json!(""), json!([]), json!({})].contains(value)
            || !has_its_type(condition, value)
            || condition
                .as_object()
                .unwrap()
                .iter()
                .all(|(keyword, inner)| meets(keyword, inner, value, true, is_never))
    }

    pub(super) fn grant_admits(grant: &Grant, caller: &Principal, arguments: &Value) -> bool {
        grant.covers(caller)
            && grant.conditions().iter().all(|(name, condition)| {
                filled(condition, caller)
                    .is_some_and(|condition| is_admitted(&condition, &arguments[name]))
            })
    }

    pub(super) fn never_matches(never: &Never, caller: &Principal, arguments: &Value) -> bool {
        !never.exceptions().any(|callers| callers.covers(caller))
            && never.conditions().iter().all(|(name, condition)| {
                filled(condition, caller)
                    .is_none_or(|condition| matches(&condition, &arguments[name], true))
            })
    }
}

fn all_values() -> Vec<Value> {
    let texts = json!([
        "site",
        "Site",
        "payroll",
        "Payroll",
        " payroll ",
        "ｐａｙｒｏｌｌ",
        "pay\u{2061}roll",
        "p\u{34f}ay\troll",
        "straße",
        "STRASSE",
        "acme",
        "sam",
        "",
        " ",
        "1",
        "9999"
    ]);
    let numbers = json!([
        0,
        1,
        1.0,
        1.5,
        500,
        500.5,
        501,
        -1,
        9_007_199_254_740_992_u64,
        9_007_199_254_740_993_u64,
        u64::MAX,
        1e19
    ]);
    let others = json!([null, true, [], ["site"], ["site", "Payroll"], [1], [null], {}, { "k": "site" }, { "k": "PAYROLL" }, { "k": null }, { "k": 501 }]);
    [texts, numbers, others]
        .into_iter()
        .flat_map(|values| values.as_array().cloned().unwrap())
        .collect()
}

fn one_of(values: &Value) -> impl Strategy<Value = Value> + use<> {
    select(values.as_array().cloned().unwrap())
}

fn parameter() -> impl Strategy<Value = Value> {
    one_of(&json!([
        {}, {}, { "type": "string" }, { "type": "number" }, { "type": "integer", "maximum": 500 }, { "type": ["string", "number", "null"] },
        { "enum": ["site", "Payroll", 1] }, { "enum": ["site", "acme"] }, { "type": "array", "items": { "type": "string" } }, { "$ref": "#/$defs/name" }, { "$ref": "#/$defs/kind" }, {}, {}, {},
    ]))
}

fn condition() -> impl Strategy<Value = Value> {
    let leaf = one_of(&json!([
        { "enum": ["site"] }, { "enum": ["payroll"] }, { "enum": ["Payroll", "site"] }, { "enum": ["strasse"] }, { "enum": ["straße"] },
        { "enum": [1] }, { "enum": [1.0, 501] }, { "enum": [9_007_199_254_740_993_u64] }, { "enum": ["{caller.tenant}"] }, { "enum": ["site", "{caller.subject}"] },
        { "maximum": 500 }, { "maximum": 9_007_199_254_740_992_u64 }, { "exclusiveMinimum": 500 }, { "exclusiveMinimum": 9_007_199_254_740_992_u64 },
        { "exclusiveMinimum": 1, "maximum": 500.5 }, { "pattern": "^s" }, { "pattern": "^pay" }, { "maxLength": 4 },
    ]));
    (leaf, 0..12).prop_map(|(leaf, form)| match form {
        0 | 1 => json!({ "not": leaf }),
        2 => json!({ "items": leaf }),
        3 => json!({ "contains": leaf }),
        4 => json!({ "properties": { "k": leaf } }),
        5..8 => leaf.get("enum").cloned().unwrap_or(leaf),
        _ => leaf,
    })
}

fn conditions() -> impl Strategy<Value = Where> {
    let each = (prop::option::weighted(0.9, condition()), prop::option::weighted(0.3, condition()));
    each.prop_map(|(a, b)| {
        [("a", a), ("b", b)]
            .into_iter()
            .filter_map(|(name, condition)| Some((name.to_owned(), condition?)))
            .collect()
    })
}

#[derive(Clone, Debug)]
struct World {
    schema: Value,
    grants: Vec<Grant>,
    never: Never,
    coerces: bool,
}

fn world() -> impl Strategy<Value = World> {
    let schema = (parameter(), parameter(), one_of(&json!([[], ["a"], ["a", "b"]]))).prop_map(|(a, b, required)| {
        json!({ "properties": { "a": a, "b": b }, "required": required, "$defs": { "name": { "type": "string", "maxLength": 7 }, "kind": { "oneOf": [{ "const": "site" }, { "const": "Payroll" }] } } })
    });
    let grant = (select(vec!["one", "two"]), conditions()).prop_map(|(group, conditions)| {
        let grant =
            Grant::everyone_from("corp").group(group).permission(Permission::new("use").unwrap());
        conditions.into_iter().fold(grant, |grant, (name, condition)| grant.when(name, condition))
    });
    let never = (conditions(), prop::bool::weighted(0.2)).prop_map(|(conditions, excepts)| {
        let never = conditions
            .into_iter()
            .fold(Never::new("rule").tool("t"), |never, (name, condition)| {
                never.when(name, condition)
            });
        if excepts { never.except(Callers::from_issuer("corp").with_group("two")) } else { never }
    });
    (schema, prop::collection::vec(grant, 1..3), never, any::<bool>())
        .prop_map(|(schema, grants, never, coerces)| World { schema, grants, never, coerces })
}

fn callers() -> Vec<Principal> {
    let caller = |subject: &str, groups: &[&str], tenant: &str| {
        Principal::new("corp", subject)
            .with_groups(groups.to_vec())
            .with_attribute("tenant", tenant)
    };
    vec![
        caller("sam", &["one"], "acme"),
        caller("Payroll", &["one", "two"], "Payroll"),
        caller("site", &["one"], ""),
        caller("sam", &["two"], "site"),
    ]
}

fn calls() -> Vec<Value> {
    let or_absent = |values: Vec<Value>| Vec::from_iter(values.into_iter().map(Some).chain([None]));
    let values = all_values();
    let mut calls = Vec::new();
    for (index, a) in or_absent(values.clone()).into_iter().enumerate() {
        for b in or_absent(vec![json!("site"), json!(1), values[index * 7 % values.len()].clone()])
        {
            calls.push(
                [("a", a.clone()), ("b", b)]
                    .into_iter()
                    .filter_map(|(name, value)| Some((name, value?)))
                    .collect(),
            );
        }
    }
    calls
}

impl World {
    async fn review(&self, never: Never) -> Result<Review, StartupFailure> {
        let tool = Tool::builder("t", "A tool").permission("use").input_schema(self.schema.clone());
        let module = McpModule::new().producer(
            ToolTable::new("tests")
                .tool(tool.handler(async |_: ToolCall, _: Value| Ok(String::new()))),
        );
        let handle = module.handle();
        let config =
            Config::parse(&format!("[mcp]\nexposed = ['t']\ncoerce_arguments = {}", self.coerces))
                .unwrap();
        let mut host = Host::builder(config).permission("use", "Use").module(module).never(never);
        for grant in &self.grants {
            host = host.grant(grant.clone());
        }
        host.prepare().await?;
        Ok(handle.review().unwrap())
    }

    fn is_granted(&self, caller: &Principal, arguments: &Value) -> bool {
        self.grants.iter().any(|grant| reference::grant_admits(grant, caller, arguments))
    }

    /// `corp:sam with tenant "acme" could call `t` with {…}`, for the grant that the fault names.
    fn assert_counterexample(&self, fault: &str) {
        let number: usize =
            fault.split("grant ").nth(1).unwrap().split(',').next().unwrap().parse().unwrap();
        let grant = &self.grants[number - 1];
        let (who, call) = fault
            .split_once("note: corp:")
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap()
            .split_once(" could call `t` with ")
            .unwrap();
        let (subject, tenant) = who.split_once(" with tenant ").unwrap_or((who, "\"\""));
        let caller = Principal::new("corp", subject)
            .with_groups(grant.callers().group())
            .with_attribute("tenant", serde_json::from_str::<String>(tenant).unwrap());
        let arguments: Value = call.parse().unwrap();
        assert_eq!(admits(&self.schema, &arguments), Some(true), "{fault}");
        assert!(reference::grant_admits(grant, &caller, &arguments), "{fault}");
        assert!(reference::never_matches(&self.never, &caller, &arguments), "{fault}");
    }

    /// Gives what startup said, so that a run can show that it met each kind of answer.
    async fn check(&self) -> &'static str {
        let said = match self.review(self.never.clone()).await {
            Ok(review) if review.proof_of("rule") == Some(Proof::Proved) => "proved",
            Ok(_) => "unproved",
            Err(failure) if failure.faults().iter().any(|fault| fault.code() == "invalid_rule") => {
                return "invalid";
            }
            Err(failure) => {
                for fault in failure.faults() {
                    self.assert_counterexample(&fault.to_string());
                }
                "violated"
            }
        };
        let review = self.review(self.never.clone().overriding_grants()).await.unwrap();
        let tool = review.gate.catalogue.named("t").unwrap();
        let calls = calls();
        for caller in callers() {
            let shown = review
                .list(&caller)
                .await
                .unwrap()
                .pop()
                .map(|tool| jsonschema::draft202012::new(tool.input_schema()).unwrap());
            for sent in &calls {
                let mut arguments = sent.clone();
                if self.coerces && !tool.input.is_valid(&arguments) {
                    platform_schema::coerce::coerce(
                        tool.definition.input_schema(),
                        &mut arguments,
                        1000,
                    );
                }
                let run = review.dry_run(&caller, "t", sent.clone()).await;
                if run.outcome().is_some_and(|outcome| outcome.as_str() == "invalid_arguments")
                    || !tool.input.is_valid(&arguments)
                {
                    assert!(!run.is_allowed());
                    continue;
                }
                let is_granted = self.is_granted(&caller, &arguments);
                let is_forbidden = reference::never_matches(&self.never, &caller, &arguments);
                assert_eq!(
                    run.is_allowed(),
                    is_granted && !is_forbidden,
                    "{caller:?} with {sent}: {}",
                    run.reason()
                );
                assert!(
                    said != "proved" || !(is_granted && is_forbidden),
                    "a false proof: {caller:?} with {sent}"
                );
                assert!(
                    !run.is_allowed()
                        || shown.as_ref().is_some_and(|shown| shown.is_valid(&arguments)),
                    "the list hides {sent} from {caller:?}"
                );
            }
        }
        said
    }
}

#[test]
fn enforcement_proofs_and_lists_agree_with_the_reference() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let cases = std::env::var("PROPTEST_CASES").map_or(400, |cases| cases.parse().unwrap());
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..ProptestConfig::default()
    };
    let said = std::cell::RefCell::new(std::collections::BTreeMap::<&str, usize>::new());
    proptest!(config, |(world in world())| {
        let answer = runtime.block_on(world.check());
        *said.borrow_mut().entry(answer).or_default() += 1;
    });
    let said = said.into_inner();
    println!("{said:?}");
    assert!(
        ["proved", "violated", "unproved", "invalid"].iter().all(|kind| said.contains_key(kind)),
        "{said:?}"
    );
}
