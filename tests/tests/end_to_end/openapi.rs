//! Operations as tools: what is offered, and what arrives.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_recursive_schema_is_enforced_at_any_depth() {
    let node = "{ $ref: '#/components/schemas/Node' }";
    let case = Case::with_body(
        node,
        &format!(
            "Node: {{ properties: {{ n: {{ type: integer }}, next: {{ type: array, items: {node} }} }} }}"
        ),
    );
    case.delivers(json!({ "n": 1, "next": [{ "next": [{ "next": [{ "n": 4 }] }] }] }));
    case.refuses(json!({ "next": [{ "next": [{ "next": [{ "n": "four" }] }] }] }));
}

#[test]
fn the_dialect_of_openapi_becomes_json_schema() {
    let case = Case::with_body(
        "{ properties: {
            state: { type: string, nullable: true, enum: [open, no] },
            size: { type: number, minimum: 0, exclusiveMinimum: true, maximum: 99999999999999999999, exclusiveMaximum: false },
            any: { type: string, enum: [], pattern: '(', format: int128, required: false },
            none: { type: array, items: false },
            list: { type: [array, 'null'] } } }",
        "",
    );
    case.delivers(json!({ "state": null, "size": 0.5, "any": "x", "none": [], "list": null }));
    case.delivers(json!({ "state": "no" }));
    [json!({ "state": "other" }), json!({ "size": 0 }), json!({ "none": [1] })]
        .into_iter()
        .for_each(|arguments| case.refuses(arguments));
    assert_eq!(case.project.codes("warnings"), [""; 0]);
}

#[test]
fn combinators_in_a_body_are_flattened_and_read_only_properties_are_not_offered() {
    let case = Case::with_body(
        "{ allOf: [{ $ref: '#/components/schemas/Base' }, { required: [age], properties: { age: {}, title: { maxLength: 3 } } }],
           oneOf: [{ properties: { cat: {} }, required: [cat] }, { properties: { dog: {} } }] }",
        "Base: { additionalProperties: false, required: [id, title], properties: { id: { readOnly: true }, title: { type: string } } }",
    );
    assert_eq!(case.offered(), ["title", "age", "cat", "dog"]);
    case.delivers(json!({ "title": "abc", "age": 1, "dog": true }));
    for arguments in [
        json!({ "title": "abc" }),
        json!({ "title": "abcd", "age": 1 }),
        json!({ "title": "a", "age": 1, "id": 1 }),
    ] {
        case.refuses(arguments);
    }
}

#[test]
fn parameters_of_one_name_are_both_offered_and_both_delivered() {
    let operation = "parameters: [{ name: id, in: path }], requestBody: { content: { application/json: { schema: { properties: { id: {} } } } } }";
    let case = Case::v3("put /x/{id}", operation, "");
    let received = case.send(json!({ "id": "old", "id_in_body": "new" }));
    assert_eq!([received.line, received.body], ["PUT /x/old", r#"{"id":"new"}"#]);
    let case = case.shaped("fixed: { path.id: mine }");
    assert_eq!(
        (case.offered(), case.send(json!({ "id": "new" })).line),
        (vec!["id".to_owned()], "PUT /x/mine".to_owned())
    );
}

#[test]
fn awkward_names_are_offered_portably_and_sent_as_they_are() {
    let names = ["StartTime<", "StartTime>", "StartTime", "ids[]", "ids"]
        .map(|name| format!("{{ name: '{name}', in: query }}"));
    let case = Case::v3("get /x", &format!("parameters: [{}]", names.join(", ")), "");
    assert_eq!(
        case.offered(),
        ["StartTime_lt", "StartTime_gt", "StartTime", "ids_in_query", "ids"]
    );
    assert_eq!(
        case.send(json!({ "StartTime_lt": 1, "StartTime_gt": 2, "ids_in_query": 3 })).line,
        "GET /x?StartTime%3C=1&StartTime%3E=2&ids%5B%5D=3"
    );
}

#[test]
fn each_style_is_written_as_the_specification_has_it() {
    let (list, map) = (json!(["a", "b,c"]), json!({ "k": 1, "l": 2 }));
    for (written, value, target) in [
        ("in: query", &list, "/x?v=a&v=b%2Cc"),
        ("in: query, explode: false", &list, "/x?v=a,b%2Cc"),
        ("in: query, style: spaceDelimited", &list, "/x?v=a%20b%2Cc"),
        ("in: query, style: pipeDelimited", &list, "/x?v=a%7Cb%2Cc"),
        ("in: query", &map, "/x?k=1&l=2"),
        ("in: query", &json!({ "sort": ["a", "b"] }), "/x?sort=a&sort=b"),
        ("in: query, explode: false", &map, "/x?v=k,1,l,2"),
        ("in: query, style: deepObject", &map, "/x?v%5Bk%5D=1&v%5Bl%5D=2"),
        ("in: query, content: { application/json: { schema: {} } }", &json!([1]), "/x?v=%5B1%5D"),
        ("in: path", &list, "/a,b%2Cc"),
        ("in: path", &json!("a?b#c%2F"), "/a%3Fb%23c%252F"),
        ("in: path, style: label, explode: true", &map, "/.k=1.l=2"),
        ("in: path, style: matrix, explode: true", &list, "/;v=a;v=b%2Cc"),
    ] {
        let case = Case::v3(
            if written.starts_with("in: path") { "get /{v}" } else { "get /x" },
            &format!("parameters: [{{ name: v, {written} }}]"),
            "",
        );
        assert_eq!(case.send(json!({ "v": value })).line, format!("GET {target}"));
    }
    let case = Case::v3("get /x/{v}", "", "");
    ["..", "../x", "a/../b"].into_iter().for_each(|value| case.refuses(json!({ "v": value })));
}

#[test]
fn swagger_has_its_own_words_for_the_same_things() {
    let document = "swagger: 2.0
parameters: { shared: { name: csv, in: query, type: array, items: { type: string } } }
paths:
  /x:
    parameters: [{ $ref: '#/parameters/shared' }, { name: multi, in: query, type: string }]
    post:
      operationId: op
      parameters:
        - { name: multi, in: query, type: array, collectionFormat: multi }
        - { name: X-Note, in: header, type: string }
        - { name: x-tenant, in: header, type: string, required: true }
        - { name: Authorization, in: header, type: string, required: true }
        - { name: title, in: formData, type: string, required: true }
    get: { operationId: flawed, parameters: [{ $ref: 'elsewhere.yaml#/p' }], responses: { 200: {}, 200: {} } }";
    let case = Case::new(document, "");
    assert_eq!(case.offered(), ["csv", "multi", "X-Note", "title"]);
    let received = case
        .send(json!({ "csv": ["a", "b"], "multi": ["a", "b"], "X-Note": "hi", "title": "a&b=c" }));
    assert_eq!(
        [&received.line, &received.body],
        ["POST /x?csv=a,b&multi=a&multi=b", "title=a%26b%3Dc"]
    );
    assert_eq!(
        ["x-note", "x-tenant", "content-type"].map(|name| &received.headers[name]),
        ["hi", "acme", "application/x-www-form-urlencoded"]
    );
    case.refuses(json!({ "title": "t", "X-Note": "a\r\nX-Tenant: other" }));
    case.project.replace("tools.yaml", "operation: op", "operation: GET /x");
    assert_has(
        &case.project.check().to_string(),
        &["the file `elsewhere.yaml`, which cannot be read"],
    );
}

#[test]
fn bodies_that_are_not_json_objects_are_sent_too() {
    let with = |method: &str, content: &str| {
        Case::v3(
            &format!("{method} /x"),
            &format!("requestBody: {{ required: true, content: {{ {content} }} }}"),
            "",
        )
    };
    let deleted =
        with("delete", "application/json: { schema: { type: array, items: { type: integer } } }")
            .send(json!({ "body": [1, 2] }));
    assert_eq!([deleted.line, deleted.body], ["DELETE /x", "[1,2]"]);
    assert_eq!(
        with("post", "text/markdown: {}").send(json!({ "body": "# \"a\"" })).body,
        "# \"a\""
    );
    let fields = "{ schema: { properties: { tags: { type: array } } } }";
    assert_eq!(
        with("post", &format!("application/x-www-form-urlencoded: {fields}"))
            .send(json!({ "tags": ["a", "b"] }))
            .body,
        "tags=a&tags=b"
    );
    let parts =
        with("post", &format!("multipart/form-data: {fields}")).send(json!({ "tags": ["a"] }));
    assert_has(
        &parts.body,
        &[
            "name=\"tags\"\r\n\r\na\r\n",
            parts.headers["content-type"].split("boundary=").nth(1).unwrap(),
        ],
    );
}

#[test]
fn shaping_decides_what_is_offered_and_what_is_sent() {
    let schema = "{ required: [repo], properties: { repo: { type: string }, owner: {}, count: { type: integer }, text: {}, token: {},
                    users: { type: array, items: { required: [password], properties: { password: {}, login: {} } } } } }";
    let case = Case::with_body(schema, "");
    assert_eq!(case.project.codes("faults"), ["sensitive_tool_parameter"; 2]);
    let case = case.shaped("fixed: { owner: acme, count: '${COUNT:-3}' }, omit: [token, '**/password'], narrow: { repo: { enum: [site] } }, rename: { text: body }");
    assert_eq!(case.offered(), ["repo", "body", "users"]);
    let sent =
        case.send(json!({ "repo": "site", "body": "b", "users": [{ "login": "l" }] })).json();
    assert_eq!(
        sent,
        json!({ "repo": "site", "owner": "acme", "count": 3, "text": "b", "users": [{ "login": "l" }] })
    );
    for more in [
        json!({ "repo": "other" }),
        json!({ "repo": "site", "owner": "x" }),
        json!({ "repo": "site", "users": [{ "Password": "x" }] }),
    ] {
        case.refuses(more);
    }
    assert_has(
        &Case::with_body(schema, "").shaped("only: [text]").project.check().to_string(),
        &["`repo`, which the request needs"],
    );
}

#[test]
fn annotations_follow_the_method_and_only_the_author_waives_the_intent() {
    let case = Case::v3("get /x", "summary: Read it., description: In detail.", "");
    let tool = case.project.tool("t");
    assert_eq!(
        json!([tool["description"], tool["annotations"]]),
        json!(["Read it.\n\nIn detail.", { "readOnlyHint": true, "idempotentHint": true }])
    );
    case.send(json!({}));
    let case = case.shaped("annotations: { read_only: true }");
    case.send(json!({}));
    assert_eq!(case.project.outcomes(&[]), ["started", "succeeded", "succeeded"]);
    assert_eq!(
        Case::v3("delete /x", "", "").project.tool("t")["annotations"]["destructiveHint"],
        true
    );
}

#[test]
fn references_are_inlined_while_small_and_never_explode() {
    let doubling = |levels: usize| {
        let level = |n: usize| {
            format!(
                "S{n}: {{ properties: {{ a: {0}, b: {0} }} }}, ",
                format_args!("{{ $ref: '#/components/schemas/S{}' }}", n + 1)
            )
        };
        let schemas =
            String::from_iter((0..levels).map(level)) + &format!("S{levels}: {{ type: string }}");
        Case::with_body("{ $ref: '#/components/schemas/S0' }", &schemas)
            .project
            .tool("t")
            .to_string()
    };
    assert!(!doubling(4).contains("$ref"));
    let large = doubling(60);
    assert!(large.contains("$defs") && large.len() < 10_000, "{}", large.len());
}

#[test]
fn common_ways_of_writing_a_schema_badly_refuse_no_valid_call() {
    let case = Case::with_body(
        "{ required: [unlisted], properties: {
            choice: { allOf: [{ $ref: '#/components/schemas/Text' }, { nullable: true }] },
            either: { anyOf: [{ $ref: '#/components/schemas/Text' }, { nullable: true }] },
            beside: { $ref: '#/components/schemas/Text', type: object },
            child: { allOf: [{ properties: { id: { readOnly: true } } }, { required: [id] }] },
            tags: { type: array, enum: [a, b] },
            level: { type: integer, enum: ['1', '5'], maximum: '3' } } }",
        "Text: { type: string }",
    );
    case.delivers(json!({ "unlisted": 1, "choice": "auto", "either": null, "beside": "x", "child": {}, "tags": ["a"], "level": 1 }));
    case.delivers(json!({ "unlisted": 1, "choice": null }));
    case.refuses(json!({ "unlisted": 1, "either": 1 }));
    case.refuses(json!({ "unlisted": 1, "level": 5 }));
}

#[test]
fn what_an_api_fixes_cannot_come_in_through_a_body() {
    let fixing = |case: Case, name: &str| {
        case.project.replace(
            "tools.yaml",
            "openapi: api.yaml,",
            &format!("openapi: api.yaml, fixed: {{ {name}: '7' }},"),
        );
        case
    };
    let family = "Pet: { oneOf: [{ $ref: '#/components/schemas/Cat' }], properties: { tenant: { $ref: '#/components/schemas/Id' } } },
                  Cat: { allOf: [{ $ref: '#/components/schemas/Pet' }], properties: { lives: {} } }, Id: { type: integer }";
    let pet = || Case::with_body("{ $ref: '#/components/schemas/Pet' }", family);
    assert_eq!(
        fixing(pet(), "tenant").send(json!({ "lives": 9 })).json(),
        json!({ "tenant": 7, "lives": 9 })
    );
    assert_eq!(fixing(pet(), "tennant").project.codes("faults"), ["unused_fixed"]);
    let with_a_list = "parameters: [{ name: tenant, in: query, schema: {} }], requestBody: { content: { application/json: { schema: { type: array } } } }";
    fixing(Case::v3("post /x", with_a_list, ""), "tenant")
        .refuses(json!({ "body": [{ "tenant": 1 }] }));
}
