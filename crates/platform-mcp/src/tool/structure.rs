//! The structured content of a result. As a tree, JSON takes some thirty times its size, and a
//! result waits for its audit record and for its client. So a large one waits as text.

use std::sync::{Arc, OnceLock};

use platform_schema::census::Census;
use serde::{Serialize, Serializer};
use serde_json::{Value, value::RawValue};

const MAX_TREE_BYTES: usize = 16 << 10;

#[derive(Clone, Debug)]
pub(crate) enum Structure {
    Tree(Value),
    Packed(Arc<Packed>),
}

#[derive(Debug)]
pub(crate) struct Packed {
    text: Box<RawValue>,
    /// For a product or a test that asks for it.
    tree: OnceLock<Value>,
}

impl Packed {
    pub(crate) fn to_value(&self) -> Value {
        serde_json::from_str(self.text.get()).expect("only what reads back is packed")
    }
}

impl Structure {
    pub(crate) fn of(value: Value) -> Self {
        if fits_in(&value, MAX_TREE_BYTES) {
            return Self::Tree(value);
        }
        let text = value.to_string();
        let census = Census::of(text.as_bytes());
        if !census.is_well_formed || census.has_reserved_key {
            return Self::Tree(value);
        }
        let text = RawValue::from_string(text).expect("it is well formed");
        Self::Packed(Arc::new(Packed { text, tree: OnceLock::new() }))
    }

    pub(crate) fn value(&self) -> &Value {
        match self {
            Self::Tree(value) => value,
            Self::Packed(packed) => packed.tree.get_or_init(|| packed.to_value()),
        }
    }

    pub(crate) fn into_value(self) -> Value {
        match self {
            Self::Tree(value) => value,
            Self::Packed(packed) => packed.to_value(),
        }
    }
}

impl PartialEq for Structure {
    fn eq(&self, other: &Self) -> bool {
        self.value() == other.value()
    }
}

impl Serialize for Structure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Tree(value) => value.serialize(serializer),
            Self::Packed(packed) => packed.text.serialize(serializer),
        }
    }
}

/// Whether the JSON of `value` has about so many bytes at most. It looks no further than that.
pub(crate) fn fits_in(value: &Value, bytes: usize) -> bool {
    room_after(value, bytes).is_some()
}

fn room_after(value: &Value, room: usize) -> Option<usize> {
    let mut room = room.checked_sub(8)?;
    match value {
        Value::String(text) => room = room.checked_sub(text.len())?,
        Value::Array(items) => {
            for item in items {
                room = room_after(item, room)?;
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                room = room_after(member, room.checked_sub(key.len())?)?;
            }
        }
        _ => {}
    }
    Some(room)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_large_value_is_packed_and_stays_the_same() {
        let large = json!({ "rows": vec![json!({ "id": 1, "share": 0.1 }); 2000] });
        let packed = Structure::of(large.clone());
        assert!(matches!(packed, Structure::Packed(_)));
        assert_eq!((packed.value(), &json!(packed)), (&large, &large));
        assert_eq!(serde_json::to_string(&packed).unwrap(), large.to_string());

        let reserved = json!({ "all": large, "odd": { "$serde_json::private::RawValue": "1" } });
        assert_eq!(Structure::of(reserved.clone()).into_value(), reserved);
    }
}
