//! Follows redacted fields through a statement, to the names under which their values come out.

use platform_hosting::diagnostics::Diagnostic;

use super::{
    lexer::{
        Dialect,
        Term::{self, Sign},
    },
    outline::{Column, Outline},
};
use crate::field::Field;

/// These keep the names of a row's columns, so its fields are still found.
const TO_JSON: [&str; 5] = ["to_json", "to_jsonb", "row_to_json", "json_agg", "jsonb_agg"];

/// The error is a way in which the statement shows one of `fields` under no name that is known here.
pub(super) fn of(
    terms: &[Term],
    dialect: Dialect,
    fields: &[Field],
) -> Result<Vec<Field>, Diagnostic> {
    if fields.is_empty() {
        return Ok(Vec::new());
    }
    let outline = Outline::of(terms);
    let mut all = fields.to_vec();
    // `customers.phone` is the column `phone`.
    for table in &outline.tables {
        all.extend(fields.iter().filter_map(|field| field.under(table)));
    }
    let mut next = 0;
    while let Some(field) = all.get(next).cloned() {
        for alias in follow(&field, &outline)? {
            if !all.contains(&alias) {
                all.push(alias);
            }
        }
        next += 1;
    }
    if dialect == Dialect::Postgres {
        for column in &outline.columns {
            refuse_whole_row(column, &outline.tables)?;
        }
    }
    Ok(all.split_off(fields.len()))
}

/// The fields that the statement makes of `field` in one step.
fn follow(field: &Field, outline: &Outline) -> Result<Vec<Field>, Diagnostic> {
    let name = field.name();
    if carried(field, &outline.arguments).is_some() {
        return Err(Diagnostic::new(format!(
            "a function or `VALUES` makes rows of `{name}`, which is to be redacted"
        ))
        .help(format!("move it to the list of columns, and end it with `as {name}`")));
    }
    if outline.renames_by_position {
        return Err(Diagnostic::new(format!("the statement names columns by their position, so `{name}` cannot be followed and redacted"))
        .help("list the columns in place of `*`, and name each with `as` where it is selected"));
    }
    let mut aliases = Vec::new();
    for column in &outline.columns {
        let Some(inner) = carried(field, &column.expression) else { continue };
        let Some(alias) = &column.name else {
            return Err(Diagnostic::new(format!(
                "a column is made of `{name}` and has no name, so it cannot be redacted"
            ))
            .help(format!("end it with `as {name}`; in a union, name it in the first query")));
        };
        if *alias != field.steps()[0] || inner.len() + 1 != field.steps().len() {
            aliases.push(Field::within(alias, inner));
        }
    }
    Ok(aliases)
}

/// If the value of `expression` may hold `field`: the path of that within it.
fn carried<'f>(field: &'f Field, expression: &[Term]) -> Option<&'f [String]> {
    let (column, inner) = field.steps().split_first()?;
    let names_column = expression.iter().enumerate().any(|(index, term)| {
        term.name() == Some(column) && !matches!(expression.get(index + 1), Some(Sign('(' | '.')))
    });
    // As in `data->>'phone'` and `json_extract(data, '$.phone')`.
    let reads_json = expression.windows(2).any(|pair| match pair {
        [Sign('-' | '#'), Sign('>')] | [Sign('['), Term::Text(_)] => true,
        [Term::Word(function), Sign('(')] => function.contains("json"),
        _ => false,
    });
    let extracts = |step: &String| {
        let is_step = |part: &str| part.trim() == step;
        let is_path = |text: &str| text.split(['.', ',', '{', '}', '[', '"']).any(is_step);
        reads_json
            && expression.iter().any(|term| matches!(term, Term::Text(text) if is_path(text)))
    };
    if !names_column && !extracts(column) {
        return None;
    }
    let taken = inner.iter().take_while(|step| extracts(step)).count();
    Some(&inner[taken..])
}

/// PostgreSQL writes a whole row as text that has no names in it.
fn refuse_whole_row(column: &Column, tables: &[String]) -> Result<(), Diagnostic> {
    let terms = &column.expression;
    for (index, term) in terms.iter().enumerate() {
        let Some(table) = term.name().filter(|name| tables.iter().any(|table| table == name))
        else {
            continue;
        };
        let is_whole = match (&terms[..index], &terms[index + 1..]) {
            ([.., function, Sign('(')], _) if function.is_any(&TO_JSON) => false,
            ([.., before], _) if *before == Sign('.') || before.is_any(&["from", "join"]) => false,
            ([.., from, _], _) if from.is_any(&["from", "join"]) => false,
            (_, [Sign('.'), Sign('*'), ..]) => !column.is_star(),
            (_, [Sign('.' | '('), ..]) => false,
            _ => true,
        };
        if is_whole {
            return Err(Diagnostic::new(format!("a column holds all of a row of `{table}` as text, in which no field can be redacted"))
                .help(format!("write `to_jsonb({table})`, or `{table}.COLUMN` for one column")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{super::lexer::lex, *};

    fn aliases(statement: &str, field: &str) -> Result<String, String> {
        let terms = lex(statement, Dialect::Postgres).unwrap().terms;
        let found = of(&terms, Dialect::Postgres, &[Field::new(field).unwrap()]);
        let found = found.map_err(|fault| fault.message().to_owned())?;
        Ok(Vec::from_iter(found.iter().map(|field| field.steps().join("."))).join(" "))
    }

    #[test]
    fn a_field_is_followed_to_each_name_under_which_it_comes_out() {
        for (statement, expected) in [
            ("select id, phone as contact from t", "contact"),
            (r#"select distinct on (id) t."Phone" contact, trim(phone) p from t"#, "contact p"),
            ("update t set phone = {new} where id = 1 returning id, phone as old", "old"),
            ("with a as (select phone as b from t) select b || '!' as c from a", "b c"),
            ("select x.b as c from (select phone b from t) x", "b c"),
            ("select (select max(phone) from t where id = u.id) as best from u", "best"),
            ("select id, name from t union all (select id, phone from u)", "name"),
            ("select data->>'phone' as p, data #>> '{a,phone}' as q from t", "p q"),
            ("select array[name, phone] as both from t", "both"),
            ("with a (b, c) as (select id, phone from t) select * from a", "c"),
            ("select * from (select id, phone from t) as s (b, c)", "c"),
            ("select data['phone'] as p, json_extract(data, '$.phone') as q from t", "p q"),
            ("select a is distinct from b as c, phone as d from t", "d"),
            ("with a as (delete from t returning phone as gone) select * from a", "gone"),
        ] {
            assert_eq!(aliases(statement, "phone").as_deref(), Ok(expected), "{statement}");
        }
        assert_eq!(aliases("select phone from customers", "customers.phone").unwrap(), "phone");
        let json = "select home as h, home->>'phone' as p, home->>'city' as c from t";
        assert_eq!(aliases(json, "home.phone").unwrap(), "h.phone p c.phone");
    }

    #[test]
    fn what_only_chooses_counts_or_stores_shows_nothing() {
        for statement in [
            "select * from t where phone = {p} order by trim(phone)",
            "select t.*, phone::text, to_jsonb(t) as whole from t join u on t.phone = u.phone",
            "select count(phone), phone is not null as has_phone from t group by phone",
            "select (select name from u where u.phone = t.phone) as owner from t",
            "select id from t where id in (select trim(phone) from u)",
            "insert into t (id, phone) values ({id}, {phone}) returning id",
            "insert into log (id, phone) select id, trim(phone) from t returning *",
            "select kind = 'phone', sum(case when (kind = 'phone') then 1 end) as n from t",
            "with recursive a (id, depth) as (select id, 0 from t) select * from a",
            "select * from t, unnest(tags) as u (tag)",
            "select 'phone' as kind, tag from t, unnest(tags) as tag",
        ] {
            assert_eq!(aliases(statement, "phone").as_deref(), Ok(""), "{statement}");
        }
    }

    #[test]
    fn what_cannot_be_followed_is_refused() {
        for (statement, words) in [
            ("select trim(phone) from t", "has no name"),
            ("select case when a then phone else b end from t", "has no name"),
            ("select * from t union select id, phone from u", "has no name"),
            ("select a, b from u union select * from t", "by their position"),
            ("with a (b, c) as (select * from t) select c from a", "by their position"),
            ("select * from t union all select * from u", "by their position"),
            ("values ((select phone from t))", "makes rows of"),
            ("select * from t as x (a, b)", "by their position"),
            ("select p from t, unnest(string_to_array(phone, ',')) p", "makes rows of"),
            ("select c from customers c", "all of a row"),
            ("select concat(c.*) as all_of_it from customers as c", "all of a row"),
        ] {
            let refusal = aliases(statement, "phone").expect_err(statement);
            assert!(refusal.contains(words), "{statement}: {refusal}");
        }
    }
}
