//! A product in which some calls need a person's word, for two tenants.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Api, Project, Store, refused};

const TOOLS: &str = "version: 1
permissions: { refund: Refund, wipe: Wipe, approve: Approve refunds }
apis:
  shop: { base_url: '${API}' }
tools:
  - name: refund
    description: Pay money back.
    permission: refund
    input_schema:
      properties: { amount: { type: integer }, order: { type: string }, note: { type: string }, more: { type: object, properties: {} } }
      required: [amount]
    record: [order]
    http: { api: shop, method: POST, path: /refunds }
  - name: wipe
    description: Erase a customer.
    permission: wipe
    annotations: { read_only: true }
    input_schema: { properties: { amount: { type: integer }, customer: { type: string } } }
    http: { api: shop, method: POST, path: /wipes }
";

const CONFIG: &str = "[host]
state_key = 'a key that both replicas have, and nobody else'
[manifest]
files = ['tools.yaml']
[audit]
store = '${STORE}'
[console]
[mcp]
exposed = ['refund', 'wipe']
limits = { calls_per_second = 0, approval_timeout = '${TIMEOUT:-15m}' }

[[permissions.grants]]
issuer = 'api-key'
group = 'support'
permissions = ['refund']
where = { amount = { maximum = 100 } }

[[permissions.grants]]
issuer = 'api-key'
group = 'support'
permissions = ['refund']
approved_by = 'approve'

[[permissions.grants]]
issuer = 'api-key'
group = 'support'
permissions = ['wipe']
confirm = true

[[permissions.grants]]
issuer = 'api-key'
group = 'leads'
permissions = ['approve']
where = { amount = { maximum = 1000 } }

[[permissions.grants]]
issuer = 'api-key'
group = 'chiefs'
permissions = ['approve', 'console.access', 'console.trail']

[[permissions.grants]]
issuer = 'api-key'
subject = 'boss'
permissions = ['console.all_tenants']

[[permissions.never]]
name = 'no large refund on one word'
tools = ['refund']
where = { amount = { exclusiveMinimum = 100 } }
unless_approved = true
";

/// Each key is `key-of-NAME`. Those whose names end in `-in-person` are for the console.
const KEYS: [(&str, &str, &[&str], &str); 9] = [
    ("sam", "sam", &["support"], "acme"),
    ("sue", "sue", &["support"], "acme"),
    ("sam-of-globex", "sam", &["support"], "globex"),
    ("gil", "gil", &["support"], "globex"),
    ("sam-in-person", "sam", &["support", "chiefs"], "acme"),
    ("lee-in-person", "lee", &["leads"], "acme"),
    ("ada-in-person", "ada", &["chiefs"], "acme"),
    ("gus-in-person", "gus", &["chiefs"], "globex"),
    ("boss-in-person", "boss", &["chiefs"], ""),
];

pub(crate) struct Desk {
    pub(crate) api: Api,
    pub(crate) project: Project,
}

impl Desk {
    pub(crate) fn new(store: &Store) -> Self {
        let api = Api::silent();
        let mut config = CONFIG.to_owned();
        for (name, subject, groups, tenant) in KEYS {
            let hash = hex::encode(Sha256::digest(format!("key-of-{name}")));
            config += &format!(
                "[[identity.api_keys]]\nsubject = '{subject}'\nsha256 = '{hash}'\ngroups = {}\nconsole = {}\n",
                json!(groups),
                name.ends_with("-in-person"),
            );
            if !tenant.is_empty() {
                config += &format!("attributes.tenant = '{tenant}'\n");
            }
        }
        let project = Project::of("platform")
            .with("tools.yaml", TOOLS)
            .with("platform.toml", &config)
            .env("STORE", &store.address())
            .env("API", &api.url);
        Self { api, project }
    }

    /// How many calls have reached the API.
    pub(crate) fn runs(&self) -> usize {
        self.api.received().len()
    }
}

/// The id of the request, from the result of a call that must be held.
#[track_caller]
pub(crate) fn held(result: Value) -> String {
    let text = refused(result);
    let id = text.lines().find_map(|line| line.strip_prefix("Request: "));
    id.unwrap_or_else(|| panic!("it is not held: {text}")).to_owned()
}
