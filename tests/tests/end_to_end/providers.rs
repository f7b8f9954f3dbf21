//! The recipes of the guide to identity providers, with tokens of each provider's shape.

use jsonwebtoken::get_current_timestamp;
use serde_json::{Value, json};

use crate::harness::*;

const GUIDE: &str = include_str!("../../../manual/tasks/identity-providers.md");

fn block<'a>(section: &'a str, language: &str) -> &'a str {
    section.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

/// The host of one recipe, with a stand-in for the provider's keys.
struct Recipe {
    _project: Project,
    server: Server,
    key: Key,
    /// Of the access token that the guide shows.
    claims: Value,
}

impl Recipe {
    fn of(provider: &str) -> Self {
        let section = GUIDE.split_once(&format!("\n## {provider}\n")).unwrap().1;
        let key = Key::new("k");
        let keys =
            format!("name = \"corp\"\njwks_url = '{}/keys'\n#", Issuer::new(Some(&key)).api.url);
        let recipe = block(section, "toml")
            .replacen("name = \"corp\"", &keys, 1)
            .replace("issues.read", "read");
        assert!(recipe.contains("jwks_url"), "the provider itself must not be asked");
        let project = Project::of("fixture").with(
            "platform.toml",
            &format!("mcp.exposed = ['whoami']\n{}{recipe}", block(GUIDE, "toml")),
        );
        assert_eq!(project.codes("advice"), [""; 0]);
        Self {
            server: project.serve(),
            _project: project,
            key,
            claims: serde_json::from_str(block(section, "json")).unwrap(),
        }
    }

    fn client_with(&self, claims: &Value) -> Client {
        let mut claims = claims.clone();
        claims["iss"] = self.claims["iss"].clone();
        claims["exp"] = json!(get_current_timestamp() + 600);
        self.server.client().bearer(&self.key.sign(&claims))
    }
}

#[test]
fn each_recipe_takes_its_providers_access_token_and_refuses_its_id_token() {
    for (provider, id_token) in [
        (
            "Keycloak",
            json!({ "aud": "https://tools.example.com/mcp", "sub": "u", "typ": "ID", "at_hash": "x" }),
        ),
        (
            "Entra ID",
            json!({ "aud": "11112222-bbbb-3333-cccc-4444dddd5555", "oid": "u", "nonce": "n", "ver": "2.0" }),
        ),
        (
            "Okta",
            json!({ "aud": "0oa1a2b3c4d5e6f7g8h9", "sub": "u", "amr": ["pwd"], "at_hash": "x" }),
        ),
        (
            "Auth0",
            json!({ "aud": "Ab1Cd2Ef3Gh4Ij5Kl6Mn7Op8Qr9St0Uv", "sub": "auth0|u", "nonce": "n" }),
        ),
        (
            "Cognito",
            json!({ "aud": "1example23456789abcdefghij", "sub": "u", "token_use": "id", "cognito:groups": ["developers"] }),
        ),
    ] {
        let recipe = Recipe::of(provider);
        assert_has(&ok(recipe.client_with(&recipe.claims).call("whoami", json!({}))), &["corp:"]);
        assert_eq!(recipe.client_with(&id_token).status(), 401, "{provider}");
    }
}

#[test]
fn an_unmarked_id_token_of_entra_id_has_no_scope_and_so_no_tool() {
    let recipe = Recipe::of("Entra ID");
    let mut id_token = recipe.claims.clone();
    id_token.as_object_mut().unwrap().remove("scp").unwrap();
    assert_eq!(recipe.client_with(&id_token).names(), [""; 0]);
}
