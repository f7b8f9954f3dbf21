//! `serde_json` values as the validator reads them, with each read [spent](spend).

use std::borrow::Cow;

use jsonschema::{
    JsonType,
    json::{Array, Json, Node, NodeIdentity, Object, SerdeJson, unique},
};
use serde_json::{Map, Number, Value};

use crate::meter::{STEP, spend};

pub struct Metered;

impl Json for Metered {
    type Node<'a> = &'a Value;
    type PreparedKey = String;
    type StringBuffer = <SerdeJson as Json>::StringBuffer;

    const KEYS_PER_LOOKUP: usize = SerdeJson::KEYS_PER_LOOKUP;
    const SORTED_MEMBERS: bool = SerdeJson::SORTED_MEMBERS;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>(
        buffer: &mut Self::StringBuffer,
        text: &str,
        read: impl FnOnce(&Value) -> T,
    ) -> T {
        SerdeJson::with_string_node(buffer, text, read)
    }
}

/// Spends one step, and gives the value back.
fn step(value: &Value) -> &Value {
    spend(STEP);
    value
}

impl<'a> Node<'a, Metered> for &'a Value {
    type Object = &'a Map<String, Value>;
    type Array = &'a [Value];
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        Value::as_object(step(self))
    }

    fn as_array(&self) -> Option<Self::Array> {
        Value::as_array(step(self)).map(Vec::as_slice)
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let text = Value::as_str(step(self))?;
        spend(text.len());
        Some(Cow::Borrowed(text))
    }

    fn as_number(&self) -> Option<Self::Number> {
        Value::as_number(step(self))
    }

    fn as_boolean(&self) -> Option<bool> {
        Value::as_bool(step(self))
    }

    fn is_null(&self) -> bool {
        Value::is_null(step(self))
    }

    fn json_type(&self) -> JsonType {
        <&Value as Node<SerdeJson>>::json_type(&step(self))
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Borrowed(step(self))
    }

    fn identity(&self) -> Option<NodeIdentity> {
        <&Value as Node<SerdeJson>>::identity(&step(self))
    }
}

type Member<'a> = (&'a str, &'a Value);

impl<'a> Object<'a, Metered> for &'a Map<String, Value> {
    type Node = &'a Value;
    type MemberName = &'a str;
    type MembersIter =
        std::iter::Map<serde_json::map::Iter<'a>, fn((&'a String, &'a Value)) -> Member<'a>>;

    fn len(&self) -> usize {
        Map::len(self)
    }

    fn get(&self, key: &String) -> Option<&'a Value> {
        spend(STEP);
        <Self as Object<SerdeJson>>::get(self, key)
    }

    fn members(&self) -> Self::MembersIter {
        Map::iter(self).map(|(key, member)| {
            spend(STEP + key.len());
            (key.as_str(), member)
        })
    }
}

impl<'a> Array<'a, Metered> for &'a [Value] {
    type Node = &'a Value;
    type ElementsIter = std::iter::Map<std::slice::Iter<'a, Value>, fn(&'a Value) -> &'a Value>;

    fn len(&self) -> usize {
        <[Value]>::len(self)
    }

    fn elements(&self) -> Self::ElementsIter {
        self.iter().map(step)
    }

    fn is_unique(&self) -> bool {
        // It reads the items to their full depth, so the clock is looked at each time.
        spend(usize::MAX);
        unique::is_unique(self)
    }
}
