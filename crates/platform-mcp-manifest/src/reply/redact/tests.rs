//! Redaction holds through every way of shaping a reply.

use platform_mcp::{ToolError, ToolResult};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{
    mask::Mask,
    reply::{
        Header, Kind,
        tests::{content, reply},
    },
};

const JSON: &str = "application/json";
const TEXT: &str = "text/plain";

fn shaped(entry: Value, media_type: &str, sent: impl AsRef<[u8]>) -> Result<ToolResult, ToolError> {
    let mut mask = Mask::default();
    mask.add("hunter2!x@y.example");
    let reply = reply(entry);
    let shaping = reply.for_one_call(&mask);
    shaping.body(content(&shaping, media_type, sent))
}

fn shown(redact: Value, media_type: &str, sent: &str) -> String {
    shaped(json!({ "redact": redact }), media_type, sent).unwrap().to_text()
}

fn fields(paths: &[&str]) -> Value {
    json!({ "fields": paths })
}

fn emails() -> Value {
    json!({ "patterns": ["email"] })
}

#[test]
fn a_field_goes_whole_in_any_case_and_the_rest_stays_as_it_was_written() {
    let sent =
        r#"{ "id": 1.10, "Phone": { "a": [1] }, "team": [{ "ph\u006fne": 7, "phone": null }] }"#;
    assert_eq!(
        shown(fields(&["**/phone"]), JSON, sent),
        r#"{ "id": 1.10, "Phone": "[redacted]", "team": [{ "ph\u006fne": "[redacted]", "phone": null }] }"#
    );
}

#[test]
fn a_path_is_found_at_any_depth_unless_it_is_anchored_and_reaches_through_arrays_and_dotted_keys() {
    let sent =
        r#"[{"user":[{"name":"a"}],"user.name":"b","name":"c","repo":{"user":{"name":"d"}}}]"#;
    let kept = r#"[{"user":[{"name":"[redacted]"}],"user.name":"[redacted]","name":"c","repo":{"user":{"name":"d"}}}]"#;
    assert_eq!(shown(fields(&["$.user.name"]), JSON, sent), kept);
    for anywhere in ["user.name", "user/name", "**/user.name"] {
        assert_eq!(shown(fields(&[anywhere]), TEXT, sent), kept.replace("\"d\"", "\"[redacted]\""));
    }
}

#[test]
fn a_field_in_another_notation_is_withheld_and_prose_is_not() {
    let phone = || json!({ "redact": fields(&["user.phone", "home_address"]) });
    for sent in [
        "<user><Phone>555</Phone></user>",
        "<user crm:phone=\"555\"/>",
        "<field name=\"phone\">555</field>",
        "&lt;phone&gt;555&lt;/phone&gt;",
        "<tr><th>Phone</th><td>555</td></tr>",
        "- name: Ann\n  phone: 555\n",
        "name,phone\r\nAnn,555\r\n",
        "\"Home Address\";\"name\"\n\"555\";\"Ann\"",
        "phone\n555\n",
        "name,customer.phone\nAnn,555",
        "Customers\nphone,name\n555,Ann",
        "**Phone**: none",
        "Phone ......: 555",
        "{Name:Ann Phone:555}",
        "Key (name, phone)=(Ann, 555) already exists.",
        "name=Ann&user%5Bphone%5D=555",
        "{'phone': '555'}",
        "ID PHONE NAME\n1 555 Ann",
        " id | phone \n----+------\n 1 | 555",
        "name  | Ann\nphone | 555",
    ] {
        let error = shaped(phone(), TEXT, sent).expect_err(sent);
        assert!(error.to_string().contains("is not JSON, so it is withheld"), "{sent}");
        let within = shaped(phone(), JSON, json!({ "id": 1, "raw": sent }).to_string()).unwrap();
        assert_eq!(within.to_text(), r#"{"id":1,"raw":"[redacted]"}"#, "{sent}");
    }
    for spared in [
        "Please phone Ann.\nThanks",
        "name,city\nAnn,Oslo",
        "id,channel\n1,phone\n2,mail",
        "Usage: call <phone>",
        "Invalid phone: too short",
        "Hi Ann,\n\nPhone\nis down",
        r#"{"kind":"phone"}"#,
        "<smartphone>1</smartphone>",
    ] {
        assert_eq!(shaped(phone(), TEXT, spared).unwrap().to_text(), spared);
    }
}

#[test]
fn a_value_goes_if_a_label_or_a_heading_names_it() {
    for sent in [
        r#"{"fields":[{"name":"Phone","value":"555"},{"name":"city","value":"Oslo"}]}"#,
        r#"{"errors":[{"field":"user.phone","rejectedValue":"555","at":"Oslo"}]}"#,
        r#"{"detail":[{"loc":["body","phone"],"input":"555","at":"Oslo"}]}"#,
        r#"{"rows":[["Oslo","555"]],"columns":["city","phone"]}"#,
        r#"{"columns":[{"name":"city"},{"name":"phone"}],"rows":[["Oslo","555"]]}"#,
    ] {
        assert_eq!(shown(fields(&["phone"]), JSON, sent), sent.replace("555", "[redacted]"));
    }
    let envelope = r#"{"sort":"phone","value":[{"city":"Oslo"}]}"#;
    assert_eq!(shown(fields(&["phone"]), JSON, envelope), envelope);
    let table = shown(fields(&["phone"]), JSON, r#"[["city","phone"],["Oslo","555"]]"#);
    assert!(table.ends_with(r#"["Oslo","[redacted]"]]"#), "{table}");
}

#[test]
fn a_field_is_found_in_text_that_only_has_pieces_of_json() {
    for (sent, left) in [
        (
            "{\"phone\":\"1\\\"2\"}\n{\"phone\": 3}",
            "{\"phone\":\"[redacted]\"}\n{\"phone\": [redacted]}",
        ),
        ("[WARN] {\"PHONE\" :\n{\"a\":\"}\"}} done", "[WARN] {\"PHONE\" :\n[redacted]} done"),
        (r#"{"id":1,"phone":["555", "#, r#"{"id":1,"phone":[redacted]"#),
        (r#"{"hook":"{\"phone\":\"555\"}"}"#, r#"{"hook":"{\"phone\":\"[redacted]\"}"}"#),
    ] {
        assert_eq!(shown(fields(&["user.phone"]), JSON, sent), left);
    }
}

#[test]
fn values_are_found_behind_escapes_which_stay_whole() {
    let all = json!({ "fields": ["**/phone"], "patterns": ["email", "card"] });
    for written in [
        r#"{"log":"{\"phone\":\"PHONE\"}"}"#,
        r#"{"sqs":"{\"sns\":\"{\\\"phone\\\":\\\"PHONE\\\"}\"}"}"#,
        r#"{"a":"Hi,\nMAIL \u003cMAIL\u003e \ud83d\u00a0CARD","phone":null,"phone.home":"PHONE"}"#,
        "?q=%22CARD%22&r=%7B%22phone%22%3A%22PHONE%22%7D",
        "\x1b[34m\"phone\"\x1b[0m: \"PHONE\"",
    ] {
        let lines = format!("{written}\n{written}\n");
        let sent = lines
            .replace("PHONE", "555")
            .replace("MAIL", "ann@example.com")
            .replace("CARD", "4111111111111111");
        let left = ["PHONE", "MAIL", "CARD"]
            .iter()
            .fold(lines, |text, name| text.replace(name, "[redacted]"));
        assert_eq!(shown(all.clone(), TEXT, &sent), left);
    }
    let with_break = r#"log {"phone":{"a":"1\n2"}} and on"#;
    assert_eq!(shown(all, TEXT, with_break), r#"log {"phone":[redacted]} and on"#);
}

#[test]
fn an_address_is_found_however_it_is_spelt() {
    for address in [
        "ann@example.com",
        "o'neil+tag@mail.example.co.uk",
        "jürgen@bücher.example",
        "ann%40example.com",
        "ann&#64;example.com",
        "bot@noreply.localhost",
        "o&#39;neil&#x2B;x&commat;example.com",
        "ann%2540example%252Ecom",
        r"garc\u00eda@m\u00fcller.example",
        "ren\u{fffd}@example.com",
        "用户@例子.中国",
    ] {
        assert_eq!(shown(emails(), TEXT, &format!("<'{address}'>.")), "<'[redacted]'>.");
    }
    assert_eq!(shown(emails(), TEXT, "请联系ann@example.com我们"), "请联系[redacted]我们");
    let spared = "@ann uses lodash@4.17.21 and vite@latest as root@db1.";
    assert_eq!(shown(emails(), TEXT, spared), spared);
}

#[test]
fn json_is_searched_without_its_escapes_and_stays_json() {
    let patterns = json!({ "patterns": ["email", "card", { "regex": r"ACC/\d+" }] });
    let sent = r#"{"a":"to\n\u0061nn\u0040example.com","b":4111111111111111,"c":"ACC\/12","x@a.example":1,"y@a.example":2}"#;
    let result = shaped(json!({ "redact": patterns }), JSON, sent).unwrap();
    let left = json!({ "a": "to\n[redacted]", "b": "[redacted]", "c": "[redacted]", "[redacted]": 1, "[redacted] 2": 2 });
    assert_eq!(result.structured_content(), Some(&left));
    assert_eq!(result.to_text(), left.to_string());
}

#[test]
fn a_secret_and_a_match_that_overlap_both_go_whole() {
    assert_eq!(shown(emails(), TEXT, "is hunter2!x@y.example.org"), "is [redacted]");
    assert_eq!(shown(emails(), JSON, r#"["hunter2!x@y.example"]"#), r#"["[redacted]"]"#);
}

#[test]
fn what_cannot_be_redacted_is_withheld() {
    let why = |redact: Value, media_type, sent: &[u8]| {
        shaped(json!({ "redact": redact }), media_type, sent).unwrap_err().to_string()
    };
    assert!(why(emails(), "application/pdf", b"\0 ann@example.com").contains("is not text"));
    assert!(why(emails(), "text/csv", b"\xff\xfea\0").contains("UTF-16"));
    let quadratic = json!({ "patterns": [{ "regex": ".*[^a]|a" }] });
    assert!(why(quadratic, TEXT, &vec![b'a'; 300_000]).contains("took too long"));
}

#[test]
fn bytes_with_no_match_and_pictures_pass_up_to_their_limit() {
    let entry = json!({ "redact": emails(), "max_bytes": 30 });
    assert!(shaped(entry.clone(), "application/pdf", b"\0 ann").is_ok());
    assert!(shaped(entry.clone(), "image/png", b"\x89PNG ann@example.com").is_ok());
    let error = shaped(entry, "application/pdf", [0; 31]).unwrap_err();
    assert!(error.to_string().contains("larger than 30 bytes"));
}

#[derive(Clone, Copy, Debug)]
enum Way {
    Text,
    Json,
    Selected,
    SelectedFromBytes,
    Failure,
    Heading,
    Header,
}

fn any_way() -> impl Strategy<Value = Way> {
    use Way::*;
    prop::sample::select(&[Text, Json, Selected, SelectedFromBytes, Failure, Heading, Header][..])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each value is made of characters that nothing else in a result has.
    #[test]
    fn no_part_of_a_value_is_shown_wherever_the_cut_falls(
        way in any_way(), padding in 0..8_usize, copies in 1..6_usize, max_bytes in 1..160_usize,
        value in prop::sample::select(&["QQ@ZZ.QZ", "4111 1111 1111 1111", r#""phone": "QZ""#, "Q#ZZZ", r"Q\u0051%40ZZ.QZ"][..]),
    ) {
        let text = ", ".repeat(padding) + &format!("{value}, ").repeat(copies);
        let redact = json!({ "fields": ["**/phone"], "patterns": ["email", "card", { "regex": "Q#Z{3}" }] });
        let select = matches!(way, Way::Selected | Way::SelectedFromBytes).then_some(["echo"]);
        let reply = reply(json!({ "redact": redact, "select": select, "max_bytes": max_bytes }));
        let mask = Mask::default();
        let shaping = reply.for_one_call(&mask);
        let as_json = json!({ "echo": text }).to_string();
        let mut output = match way {
            Way::Text | Way::Failure => content(&shaping, TEXT, &text),
            Way::Json | Way::Selected => content(&shaping, JSON, as_json),
            Way::SelectedFromBytes => content(&shaping, "application/zip", as_json),
            Way::Heading | Way::Header => content(&shaping, JSON, "{}"),
        };
        match way {
            Way::Failure => output.kind = Kind::Failure { heading: String::new(), status: String::new(), is_callers_mistake: false },
            Way::Heading => output.kind = Kind::Notice(text),
            Way::Header => output.headers.push(Header { name: "echo".into(), value: text }),
            _ => {}
        }
        let shown = format!("{:?}", shaping.body(output).unwrap());
        let shown = shown.replace(&format!("than {max_bytes} bytes"), "");
        prop_assert!(!shown.contains(['Q', 'Z', '4', '1']), "{shown}");
    }
}
