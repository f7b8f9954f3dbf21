//! A product's own section of the configuration.

use platform_hosting::{Config, Host, HostBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Debug, Deserialize, JsonSchema)]
struct Desk {
    url: String,
    mail: Option<Mail>,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Mail {
    sender: Option<String>,
}

fn builder(config: &str) -> HostBuilder {
    Host::builder(Config::parse(config).unwrap())
}

#[tokio::test]
async fn it_is_read_once_and_is_in_the_schema() {
    let mut host = builder("[desk]\nurl = 'a'\nmail.sender = 'b'");
    let desk = host.section::<Desk>("desk").unwrap();
    assert_eq!((&*desk.url, desk.mail.as_ref().unwrap().sender.as_deref()), ("a", Some("b")));
    assert!(host.prepare().await.unwrap().advice().is_empty());

    let mut host = builder("");
    host.section::<Desk>("desk").unwrap_err();
    let host = host.declare(|declare| drop(declare.section::<Mail>("of_a_module")));
    let sections = host.into_json_schema()["properties"].take();
    assert_eq!(sections["desk"]["properties"]["mail"]["additionalProperties"], false);
    assert_eq!(sections["of_a_module"]["properties"]["sender"]["type"], json!(["string", "null"]));
}

#[tokio::test]
async fn a_misspelt_key_is_a_fault_at_any_depth_even_if_the_error_is_passed_over() {
    for (key, said) in [("mial = {}", "did you mean `mail`?"), ("mail.sendr = 'b'", "`sender`")] {
        let mut host = builder(&format!("[desk]\nurl = 'a'\n{key}"));
        let failure = host.section::<Desk>("desk").unwrap_err().to_string();
        assert!(failure.contains("unknown key") && failure.contains(said), "{failure}");
        assert_eq!(host.start().await.unwrap_err().to_string(), failure);
    }
}

#[tokio::test]
async fn a_key_that_a_modules_type_would_drop_is_a_fault() {
    let host = builder("[desk]\nurl = 'a'\nmail.sendr = 'b'");
    let host =
        host.declare(|declare| assert!(!declare.section::<Desk>("desk").unwrap().is_whole()));
    let failure = host.prepare().await.unwrap_err();
    let [fault] = failure.faults() else { panic!("{failure}") };
    assert_eq!(fault.diagnostic().message(), "unknown key `sendr` in `desk.mail`");
}

#[tokio::test]
async fn an_unset_variable_passes_a_check_and_stops_a_start() {
    let mut host = builder("desk.url = '${NOT_SET_FOR_THE_DESK}'");
    host.section::<Desk>("desk").unwrap();
    let prepared = host.prepare().await.unwrap();
    assert_eq!(prepared.warnings()[0].code(), "unset_variable");
    assert!(prepared.start().await.unwrap_err().to_string().contains("NOT_SET_FOR_THE_DESK"));
}
