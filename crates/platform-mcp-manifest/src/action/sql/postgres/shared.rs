//! Whether a write has left something in a session that belongs to a pooler.
//!
//! Such a session cannot be reset, since the pooler may have set it up, with a role for one, and other
//! clients rely on that. So it is looked at before and after. If it differs, we leave in the middle of a
//! transaction, at which a pooler closes the session and opens a clean one.

use std::{collections::BTreeSet, sync::LazyLock};

use platform_store::postgres::Session;
use regex::Regex;

use crate::action::sql::Trouble;

/// What the server can list.
const LISTED: &str = "session_user, current_user,
    (SELECT pg_catalog.string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_catalog.pg_settings
        WHERE source = 'session'),
    (SELECT pg_catalog.count(*) FROM pg_catalog.pg_depend
        WHERE refclassid = 'pg_catalog.pg_namespace'::pg_catalog.regclass AND refobjid = pg_catalog.pg_my_temp_schema()),
    (SELECT pg_catalog.count(*) FROM pg_catalog.pg_listening_channels()),
    (SELECT pg_catalog.count(*) FROM pg_catalog.pg_cursors WHERE is_holdable),
    (SELECT pg_catalog.count(*) FROM pg_catalog.pg_prepared_statements WHERE from_sql)";
/// The sources of the database's own functions, as far as they could set something.
const SOURCES: &str = "SELECT source FROM pg_catalog.pg_proc,
        COALESCE(NULLIF(prosrc, ''), CASE WHEN prokind <> 'a' THEN pg_catalog.pg_get_functiondef(oid) END) AS source
    WHERE oid >= 16384 AND source ~* '\\m(set_config|set|reset)\\M'";

/// A name that is set. Where it has no group, the name is only made as the code runs.
static SETS: LazyLock<Regex> = LazyLock::new(|| {
    let by_function = r"\bset_config\s*\(\s*(?:'+([\w.]+)'+\s*,)?";
    let by_statement = r#"\b(?:re)?set\s+(?:session\s+)?"?(\w+\.[\w.]+)[\s"=;]"#;
    let pieced_together = r"'(?:re)?set\s+(?:session\s+)?[\w.]*[%']|\breset\s+all\b";
    Regex::new(&format!("(?i){by_function}|{by_statement}|{pieced_together}")).expect("it is valid")
});

/// A query whose row changes with the session.
pub(super) struct Look(String);

impl Look {
    /// For a write whose text is `statement`. `None` if no query could tell.
    ///
    /// No view lists a custom setting, such as `app.tenant`. So their names are taken from the code.
    pub(super) async fn after(
        statement: &str,
        session: &mut Session,
    ) -> Result<Option<Self>, Trouble> {
        let mut sources = vec![statement.to_owned()];
        for row in session.script(SOURCES).await? {
            sources.extend(row.texts()?);
        }
        let Some(names) = names_set_in(&sources) else { return Ok(None) };
        let mut query = format!("SELECT {LISTED}");
        for name in names {
            query += &format!(", pg_catalog.current_setting('{name}', true)");
        }
        Ok(Some(Self(query)))
    }

    pub(super) fn query(&self) -> &str {
        &self.0
    }
}

/// Those that have a dot, and only letters, digits and `_` beside it. `None` if one cannot be read.
fn names_set_in(sources: &[String]) -> Option<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for found in sources.iter().flat_map(|source| SETS.captures_iter(source)) {
        let name = found.get(1).or(found.get(2))?.as_str();
        if name.contains('.') {
            names.insert(name.to_lowercase());
        }
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_from_the_code_or_else_nothing_is_sure() {
        let names = |source: &str| names_set_in(&[source.to_owned()]).map(Vec::from_iter);
        let plain = "PERFORM set_config('App.a', v, false); SET SESSION app.b TO 1; UPDATE t SET c = 1;
            EXECUTE format('update %I set %I = 1', t, c); SELECT set_config('work_mem', '1MB', false)";
        assert_eq!(names(plain).unwrap(), ["app.a", "app.b"]);
        for made in ["set_config(k, v, false)", "set_config('a.' || k", "format('SET a.%I = 1')"] {
            assert_eq!(names(made), None, "{made}");
        }
    }
}
