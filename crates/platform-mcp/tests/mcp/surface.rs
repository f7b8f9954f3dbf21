//! Invariants that are held by what the API lacks. A new member fails here until it is reviewed.

use syn::{ImplItem, Item, Type, Visibility};

/// The public fields and methods of a type, and its traits, from every file of the crate.
fn members(name: &str) -> Vec<String> {
    let (mut pending, mut members) =
        (vec![std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src")], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        for item in syn::parse_file(&std::fs::read_to_string(path).unwrap()).unwrap().items {
            match item {
                Item::Struct(item) if item.ident == name => {
                    members.extend(
                        item.fields
                            .iter()
                            .filter(|field| matches!(field.vis, Visibility::Public(_)))
                            .map(|_| "a field".to_owned()),
                    );
                }
                Item::Impl(block) if matches!(&*block.self_ty, Type::Path(own) if own.path.segments.last().unwrap().ident == name) =>
                {
                    members.extend(
                        block
                            .trait_
                            .iter()
                            .map(|(path, _)| path.segments.last().unwrap().ident.to_string()),
                    );
                    members.extend(block.items.iter().filter_map(|member| match member {
                        ImplItem::Fn(method) if matches!(method.vis, Visibility::Public(_)) => {
                            Some(method.sig.ident.to_string())
                        }
                        _ => None,
                    }));
                }
                _ => {}
            }
        }
    }
    members.sort();
    members
}

#[test]
fn nothing_on_a_tool_can_expose_it() {
    assert_eq!(
        members("ToolDefinition").join(" "),
        "Serialize annotations description input_schema is_template is_under kind media_type name output_schema permission qualified_name title uri"
    );
    assert_eq!(members("Tool").join(" "), "Debug builder prompt resource");
    assert_eq!(
        members("ToolBuilder").join(" "),
        "always_record_intent asks authorize authorize_with backend destructive foreign_input_schema handler handler_with idempotent input_schema media_type needs_attribute needs_variables open_world output_schema permission plan read_only record sends_subject_to timeout title twin written_at"
    );
    assert_eq!(
        members("McpModule").join(" "),
        "Debug Default Module handle new only_backends_of producer relocking server_info"
    );
}

#[test]
fn the_catalogue_can_only_be_read() {
    assert_eq!(members("ToolCatalogue").join(" "), "Debug all get is_empty iter len");
    assert_eq!(
        members("McpHandle").join(" "),
        "Debug approvals call catalogue list read review serve_stdio unexposed"
    );
    assert_eq!(
        members("Review").join(" "),
        "Debug catalogue dry_run known_callers list lock proof_of rules stand_in"
    );
    assert_eq!(members("UnexposedTool").join(" "), "description kind name permission");
    assert_eq!(members("ToolRegistration").join(" "), "explain register");
}
