//! `platform import`.

use serde_json::json;

use crate::harness::*;

const DOCUMENT: &str = "openapi: 3.1.0
info: { title: Pet Shop }
servers: [{ url: 'https://{region}.example.com/v1', variables: { region: { default: eu } } }]
components: { securitySchemes: { key: { type: apiKey, in: header, name: X-Key } } }
paths:
  /pets:
    get: { operationId: pets.list, tags: [Pet Care], parameters: [{ name: access_token, in: query }, { name: page_token, in: query }] }
    post:
      operationId: pets-list
      tags: [Pet Care]
      requestBody: { content: { application/json: { schema: { properties: { vet: { properties: { pin: {} } } } } } } }
  /pets/{id}:
    delete: {}
    put: { operationId: \"upload\\nversion: 2\", requestBody: { content: { image/png: {} } } }
  /login:
    post: { operationId: login, parameters: [{ name: password, in: query, required: true }] }
";

fn project() -> Project {
    Project::of("platform").with("docs/shop.yaml", DOCUMENT)
}

#[test]
fn the_manifest_is_short_and_its_printed_configuration_works() {
    let project = project();
    let printed = project.run(&["import", "docs/shop.yaml", "--out", "tools/shop.yaml"]).success();
    let expected = r#"version: 1

permissions:
  pet_care.read: Read pet care
  pet_care.write: Change pet care
  pet_shop.read: Read pet shop
  pet_shop.write: Change pet shop

apis:
  pet_shop:
    base_url: "https://eu.example.com/v1"
    openapi: "../docs/shop.yaml"
    # headers: { X-Key: "${PET_SHOP_TOKEN}" }

tools:
  - name: pets_list
    permission: pet_care.read
    http: { api: pet_shop, operation: pets.list }
    omit: [access_token]
  - name: pets_list_2
    permission: pet_care.write
    http: { api: pet_shop, operation: pets-list }
    omit: ["**/pin"]
  - name: delete_pets_id
    permission: pet_shop.write
    http: { api: pet_shop, operation: "DELETE /pets/{id}" }

# Left out:
# - upload version: 2: its body is image/png, and only JSON, a form or text can be sent
# - login: it needs a secret from the caller: `password`
"#;
    assert_eq!(project.read("tools/shop.yaml"), expected);
    assert_has(&printed, &["Left out 2 operations", "login: it needs a secret"]);
    project.write("platform.toml", &printed[printed.find("[manifest]").unwrap()..]);
    project.run(&["check", "--deny-warnings"]).success();
}

#[test]
fn it_takes_a_selection_writes_json_and_overwrites_only_when_asked() {
    let (project, api) = (project().with("out.json", "mine"), Api::silent());
    let import = |more: &[&str]| {
        project.run(
            &[&["import", "docs/shop.yaml", "--out", "out.json", "--base-url", &api.url], more]
                .concat(),
        )
    };
    assert_eq!((import(&[]).code, project.read("out.json").as_str()), (1, "mine"));
    assert_has(&import(&["--force", "--tag", "pet care"]).stderr, &["did you mean `Pet Care`?"]);
    assert_eq!(project.read("out.json"), "mine");
    assert_has(&import(&["--force", "--tag", "Pet Care"]).success(), &["Wrote 2 tools"]);
    let printed = import(&["--force", "--operation", "DELETE /pets/{id}"]).success();
    project.write("platform.toml", &printed[printed.find("[manifest]").unwrap()..]);
    ok(project.call("delete_pets_id", json!({ "id": "7" })));
    assert_eq!(api.last().line, "DELETE /pets/7");
    // Now that there is a configuration, a second `[manifest]` would break it.
    assert_has(&import(&["--force"]).success(), &[r#"add "out.json" to `files`"#]);
}

#[test]
fn a_secret_that_most_operations_need_becomes_the_credential_of_the_api() {
    let paths = String::from_iter((0..4).map(|n| format!("  /p{n}: {{ get: {{ parameters: [{{ name: X-Api-Key, in: header, required: true }}] }} }}\n")));
    let (project, api) =
        (project().with("a.yaml", &format!("openapi: 3.0.0\npaths:\n{paths}")), Api::silent());
    let printed = project.run(&["import", "a.yaml", "--out", "tools.yaml"]).success();
    assert_has(&printed, &["Wrote 4 tools", "Set A_URL", "Set A_X_API_KEY"]);
    let project = project.with("platform.toml", &printed[printed.find("[manifest]").unwrap()..]);
    assert_eq!(project.codes("faults"), [""; 0]);
    ok(project.env("A_URL", &api.url).env("A_X_API_KEY", "k").call("get_p0", json!({})));
    assert_eq!(api.last().headers["x-api-key"], "k");
}
