//! What the server's catalogue says of the types that a statement takes and gives.

use std::collections::HashMap;

use platform_store::postgres::{Oid, Session};

use crate::action::sql::Trouble;

/// In place of a type: the server infers it.
pub(super) const INFERRED: Oid = 0;
pub(super) const BOOLEAN: BuiltIn = BuiltIn { one: 16, list: 1000 };
pub(super) const SMALLINT: BuiltIn = BuiltIn { one: 21, list: 1005 };
pub(super) const INTEGER: BuiltIn = BuiltIn { one: 23, list: 1007 };
pub(super) const BIGINT: BuiltIn = BuiltIn { one: 20, list: 1016 };
pub(super) const NUMERIC: BuiltIn = BuiltIn { one: 1700, list: 1231 };
pub(super) const TEXT: BuiltIn = BuiltIn { one: 25, list: 1009 };
pub(super) const DATE: BuiltIn = BuiltIn { one: 1082, list: 1182 };
pub(super) const TIMESTAMPTZ: BuiltIn = BuiltIn { one: 1184, list: 1185 };
pub(super) const INTERVAL: BuiltIn = BuiltIn { one: 1186, list: 1187 };

/// A type that has these numbers on every server.
#[derive(Clone, Copy)]
pub(super) struct BuiltIn {
    pub(super) one: Oid,
    pub(super) list: Oid,
}

/// A domain is its base type.
#[derive(Clone, Debug)]
pub(super) enum Type {
    Named(String),
    Enum,
    Composite(String),
    Array(Box<Type>),
}

struct Entry {
    name: String,
    /// `typtype`, or `A` for an array.
    kind: String,
    /// A domain's base, or an array's item.
    inner: Oid,
}

pub(super) struct Types(HashMap<Oid, Entry>);

impl Types {
    /// Reads those that are `wanted`, and all that they are made of.
    pub(super) async fn read(
        wanted: impl Iterator<Item = Oid>,
        session: &mut Session,
    ) -> Result<Self, Trouble> {
        let wanted = Vec::from_iter(wanted.map(|oid| oid.to_string())).join(",");
        let inner = "CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END";
        let query = format!(
            "WITH RECURSIVE used(oid) AS (
                SELECT pg_catalog.unnest('{{{wanted}}}'::pg_catalog.oid[])
                UNION SELECT {inner} FROM pg_catalog.pg_type JOIN used USING (oid))
            SELECT oid, typname, CASE WHEN typtype <> 'd' AND typelem <> 0 AND typlen < 0 THEN 'A' ELSE typtype END,
                {inner}
            FROM pg_catalog.pg_type WHERE oid = ANY(ARRAY(SELECT oid FROM used))"
        );
        let mut entries = HashMap::new();
        for row in session.script(&query).await? {
            if let Ok([oid, name, kind, inner]) = <[String; 4]>::try_from(row.texts()?)
                && let (Ok(oid), Ok(inner)) = (oid.parse(), inner.parse())
            {
                entries.insert(oid, Entry { name, kind, inner });
            }
        }
        Ok(Self(entries))
    }

    pub(super) fn oids(&self) -> impl Iterator<Item = Oid> {
        self.0.keys().copied()
    }

    pub(super) fn get(&self, oid: Oid) -> Type {
        let Some(Entry { name, kind, inner }) = self.0.get(&oid) else {
            return Type::Named(oid.to_string());
        };
        match kind.as_str() {
            "d" => self.get(*inner),
            "A" => Type::Array(Box::new(self.get(*inner))),
            "e" => Type::Enum,
            "c" => Type::Composite(name.clone()),
            _ => Type::Named(name.clone()),
        }
    }
}

impl Type {
    pub(super) fn name(&self) -> String {
        match self {
            Self::Named(name) | Self::Composite(name) => name.clone(),
            Self::Enum => "enum".to_owned(),
            Self::Array(item) => format!("{}[]", item.name()),
        }
    }
}
