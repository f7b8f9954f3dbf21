//! Which types of value a schema admits at each place in a value. In doubt, all.

use std::ops::{BitAnd, BitOr};

use jsonschema::Draft;
use serde_json::Value;

use crate::{
    draft::dialect,
    graph::Graph,
    keywords::IN_PLACE,
    meter::{STEP, spend},
};

/// How many subschemas one question looks at before the rest is taken to admit anything.
const FUEL: usize = 2000;

/// One step into a value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// The member of this name, of an object.
    Member(String),
    /// The item at this index, of an array.
    Item(usize),
}

/// A set of JSON types. `|` is the union, and `&` the intersection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u8);

impl Types {
    /// No type at all.
    pub const NONE: Self = Self(0);
    /// `null`.
    pub const NULL: Self = Self(1);
    /// `true` and `false`.
    pub const BOOLEAN: Self = Self(1 << 1);
    /// Numbers, whole or not.
    pub const NUMBER: Self = Self(1 << 2);
    /// Text.
    pub const STRING: Self = Self(1 << 3);
    /// Arrays.
    pub const ARRAY: Self = Self(1 << 4);
    /// Objects.
    pub const OBJECT: Self = Self(1 << 5);
    /// Every type.
    pub const ANY: Self = Self((1 << 6) - 1);

    /// The type of a value.
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(_) => Self::NUMBER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    /// Whether the two sets share a type.
    pub fn meets(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    /// What the value of a `type` keyword names.
    pub fn named(written: &Value) -> Self {
        match written {
            Value::Array(names) => names.iter().map(Self::named).fold(Self::NONE, BitOr::bitor),
            Value::String(name) => match name.as_str() {
                "null" => Self::NULL,
                "boolean" => Self::BOOLEAN,
                "integer" | "number" => Self::NUMBER,
                "string" => Self::STRING,
                "array" => Self::ARRAY,
                "object" => Self::OBJECT,
                _ => Self::ANY,
            },
            _ => Self::ANY,
        }
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// A schema with its references resolved, to ask what it admits at a place in a value.
///
/// ```
/// use platform_schema::{SchemaTypes, Step, Types};
///
/// let schema = serde_json::json!({ "properties": { "n": { "type": ["integer", "null"] } } });
/// let at_n = SchemaTypes::new(&schema).at(&[Step::Member("n".into())]);
/// assert_eq!(at_n, Types::NUMBER | Types::NULL);
/// ```
pub struct SchemaTypes<'a>(Graph<'a>);

impl<'a> SchemaTypes<'a> {
    /// Resolves the references of `schema`. One that leads nowhere admits anything.
    pub fn new(schema: &'a Value) -> Self {
        Self(Graph::new(schema, dialect(schema).unwrap_or(Draft::Draft202012)))
    }

    /// The types that a valid value may have at `path`. None is missing, and some may be too many.
    pub fn at(&self, path: &[Step]) -> Types {
        self.within(self.0.root, path, &mut { FUEL })
    }

    /// Whether `properties` names the last step of `path`, which is then no mere key of a map.
    pub(crate) fn declares(&self, path: &[Step]) -> bool {
        matches!(path.split_last(), Some((Step::Member(name), way)) if self.schemas_at(way).iter().any(|schema| schema["properties"].get(name).is_some()))
    }

    /// The names that `properties` gives an object at `path`. It may admit others too.
    pub fn property_names(&self, path: &[Step]) -> Vec<&str> {
        let declared =
            self.schemas_at(path).into_iter().filter_map(|schema| schema["properties"].as_object());
        declared.flat_map(|properties| properties.keys().map(String::as_str)).collect()
    }

    /// The `default` of the value at `path`, unless that is null.
    #[doc(hidden)]
    pub fn default_at(&self, path: &[Step]) -> Option<&Value> {
        self.schemas_at(path)
            .into_iter()
            .find_map(|schema| schema.get("default").filter(|default| !default.is_null()))
    }

    /// Every value that `keyword` has at `path`, in whichever branch.
    #[doc(hidden)]
    pub fn keyword_at(&self, path: &[Step], keyword: &str) -> Vec<&Value> {
        self.schemas_at(path).into_iter().filter_map(|schema| schema.get(keyword)).collect()
    }

    fn schemas_at(&self, way: &[Step]) -> Vec<&Value> {
        let mut schemas = self.0.closure(&[self.0.root], &[IN_PLACE]);
        for step in way {
            spend(STEP * schemas.len());
            let inner = Vec::from_iter(schemas.iter().map(|schema| behind(schema, step)));
            schemas = self.0.closure(&inner, &[IN_PLACE]);
        }
        schemas
    }

    fn within(&self, schema: &Value, path: &[Step], fuel: &mut usize) -> Types {
        spend(4 * STEP);
        let Some(left) = fuel.checked_sub(1) else { return Types::ANY };
        *fuel = left;
        let own = stated_by(schema);
        let mut admitted = match path.split_first() {
            _ if !schema.is_object() => return own,
            None => own,
            Some((Step::Member(_), _)) if !own.meets(Types::OBJECT) => Types::NONE,
            Some((Step::Item(_), _)) if !own.meets(Types::ARRAY) => Types::NONE,
            Some((step, rest)) => self.within(behind(schema, step), rest, fuel),
        };
        let listed =
            |keyword: &str| Vec::from_iter(schema[keyword].as_array().into_iter().flatten());
        for part in listed("allOf") {
            admitted = admitted & self.within(part, path, fuel);
        }
        for choices in [listed("anyOf"), listed("oneOf"), self.0.targets(schema).collect()] {
            let each = choices.iter().map(|choice| self.within(choice, path, fuel));
            admitted = admitted & each.reduce(BitOr::bitor).unwrap_or(Types::ANY);
        }
        admitted
    }
}

impl std::fmt::Debug for SchemaTypes<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SchemaTypes").finish_non_exhaustive()
    }
}

/// What a schema's own `type`, `enum` and `const` admit.
fn stated_by(schema: &Value) -> Types {
    if *schema == false {
        return Types::NONE;
    }
    let mut types = Types::named(&schema["type"]);
    if let Some(values) = schema["enum"].as_array() {
        spend(values.len());
        types = types & values.iter().map(Types::of).fold(Types::NONE, BitOr::bitor);
    }
    types & schema.get("const").map_or(Types::ANY, Types::of)
}

/// The schema that `schema` itself gives for one step. Null stands for any value.
fn behind<'s>(schema: &'s Value, step: &Step) -> &'s Value {
    match step {
        Step::Member(name) => match schema["properties"].get(name) {
            Some(declared) => declared,
            None if schema.get("patternProperties").is_some() => &Value::Null,
            None => &schema["additionalProperties"],
        },
        Step::Item(index) if schema["items"].is_array() => {
            schema["items"].get(index).unwrap_or(&schema["additionalItems"])
        }
        Step::Item(index) => schema["prefixItems"].get(index).unwrap_or(&schema["items"]),
    }
}
