//! Finds a field that is named in a notation other than JSON: XML, HTML, YAML, CSV, a form, a table.
//!
//! Where its values are in such text cannot be told for sure, so all of the text is kept back.

use regex::Regex;

use crate::field::Field;

/// The ways in which text names a field. `NAME` stands for its name.
const WAYS: [&str; 9] = [
    // <phone>1</phone>, <crm:phone number="1"/>
    r"</(?:[\w.-]+:)?NAME\s*>|<(?:[\w.-]+:)?NAME\s+[\w:-]+=",
    // phone=1, user[phone]=1, :phone => 1, and PostgreSQL's Key (phone, name)=(1, 2)
    r#"(?:^|[^\w-])NAME(?:["'`\]]{0,2}[ \t]*=|[\w, "]*\)=\()"#,
    // phone: x, 'phone': x and **Phone**: x, where an entry begins
    r"(?m)(?:^|[{,;|(])[ \t*_`'#>-]*(?:\w+\.)*NAME[ \t*_`'.]*:",
    // The same within a line, before what is no prose
    r#"(?:^|[^\w-])NAME'?:(?:\S| *["'+\d])"#,
    // <th>Phone</th>, <field name="phone">
    r#">\s*NAME\s*<|\b(?:name|key|id|class)=["']NAME["']"#,
    // A heading of CSV or of a table, with a line after it. A line that begins with a number is none
    r#"(?m)^[^\w\n]*(?:[^\W\d].*)?(?:[,;|│\t]|  ) *"?(?:\w+\.)*NAME"?(?: *(?:[,;|│\t]|  ).*| *\r?)\n\s*\S"#,
    r#"(?m)^ *"?(?:\w+\.)*NAME"? *(?:[,;|│\t]|  ).*\n\s*\S"#,
    // A heading among others that have one space between them
    r#"\A(?:[\w-]+ )*"?(?:\w+\.)*NAME"?(?: [\w-]+)* *\r?\n\s*\S"#,
    // One line of a table that is turned on its side
    r"(?m)^[|│ ]*NAME *(?:[|│\t]|  ) *\S",
];

/// An expression that matches text which names one of `fields`.
pub(super) fn naming(fields: &[Field]) -> Option<Regex> {
    if fields.is_empty() {
        return None;
    }
    // `phone_number` is `Phone Number` in a heading, and `phoneNumber` in a tag.
    let spellings = |field: &Field| {
        Vec::from_iter(field.name().split(['_', '-']).map(regex::escape)).join("[_ -]?")
    };
    let name = format!("(?:{})", Vec::from_iter(fields.iter().map(spellings)).join("|"));
    let ways = WAYS.map(|way| format!("(?:{})", way.replace("NAME", &name)));
    let mut builder = regex::RegexBuilder::new(&ways.join("|"));
    builder.case_insensitive(true).size_limit(usize::MAX);
    Some(builder.build().expect("every name is escaped"))
}
