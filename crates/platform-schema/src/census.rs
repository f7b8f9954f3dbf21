//! One pass over a message that keeps nothing of it.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

/// With its `raw_value` feature, `serde_json` parses the text under this
/// key as JSON. That text would escape the count of values, and reach the tool as something else.
pub const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// What one pass over JSON text finds, without building any value.
#[derive(Default)]
pub struct Census {
    /// How many values it holds.
    pub values: usize,
    /// Whether an object has the key [`RESERVED_KEY`].
    pub has_reserved_key: bool,
    /// Whether it is JSON, to its end.
    pub is_well_formed: bool,
}

impl Census {
    /// Counts `message`.
    pub fn of(message: &[u8]) -> Self {
        let mut census = Self::default();
        let mut parser = serde_json::Deserializer::from_slice(message);
        census.is_well_formed = census.deserialize(&mut parser).and_then(|()| parser.end()).is_ok();
        census
    }
}

impl<'de> DeserializeSeed<'de> for &mut Census {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        self.values += 1;
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Census {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            self.has_reserved_key |= key == RESERVED_KEY;
            members.next_value_seed(&mut *self)?;
        }
        Ok(())
    }
}
