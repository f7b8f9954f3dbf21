//! The crate as its user sees it.

use platform_permissions::*;

fn permission(name: &str) -> Permission {
    name.parse().unwrap()
}

async fn ask(authorizer: &Authorizer, caller: &Principal) -> Result<Decision, Undecided> {
    authorizer.decide(&PermissionRequest::new(caller, &permission("read"))).await
}

struct Fixed(Option<Verdict>);

impl PermissionProvider for Fixed {
    fn name(&self) -> &str {
        "fixed"
    }

    async fn decide(&self, _: &PermissionRequest<'_>) -> Result<Verdict, BoxError> {
        self.0.clone().ok_or("down".into())
    }
}

#[test]
fn names_are_checked_and_compared_exactly() {
    for name in ["", "repo.*", "a b", "é", "a:b"] {
        assert!(Permission::new(name).is_err(), "{name}");
    }
    let mut builder = PermissionCatalogue::builder();
    builder.declare(permission("repo.read"), "Read", "b").unwrap();
    let clash = builder.declare(permission("repo.read"), "Again", "a").unwrap_err();
    assert_eq!(clash.to_string(), "permission `repo.read` is declared twice: by a and by b");
    let catalogue = builder.freeze();
    assert_eq!(catalogue.description("repo.read"), Some("Read"));
    assert!(catalogue.get("Repo.read").is_none() && catalogue.get("repo").is_none());
}

#[tokio::test]
async fn every_condition_of_a_grant_must_hold() {
    let grant = Grant::everyone_from("corp").subject("ada").group("dev").scope("tools");
    let grants = Grants::from_iter([grant.role("reader", [permission("read")])]);
    let authorizer = Authorizer::new().provider(grants);
    let caller = |[issuer, subject, group, scope]: [&str; 4]| {
        Principal::new(issuer, subject).with_groups([group]).with_scopes([scope])
    };
    let claims = ["corp", "ada", "dev", "tools"];
    let decision = ask(&authorizer, &caller(claims)).await.unwrap();
    assert_eq!(decision.to_string(), "allowed by grants: grant 1, through role `reader`");
    for wrong in 0..claims.len() {
        let mut claims = claims;
        claims[wrong] = "other";
        let decision = ask(&authorizer, &caller(claims)).await.unwrap();
        assert_eq!(decision.to_string(), "denied by default: nothing grants this permission");
    }
}

#[tokio::test]
async fn a_denial_or_a_failure_outweighs_an_allowance_in_either_order() {
    let (allow, deny) = (Some(Verdict::allow("yes")), Some(Verdict::deny("no")));
    for (one, other, expected) in [
        (&allow, &Some(Verdict::abstain()), Some(true)),
        (&allow, &deny, Some(false)),
        (&allow, &None, None),
        (&deny, &None, Some(false)),
    ] {
        for (first, second) in [(one, other), (other, one)] {
            let both =
                Authorizer::new().provider(Fixed(first.clone())).provider(Fixed(second.clone()));
            let answer = ask(&both, &Principal::local()).await;
            assert_eq!(answer.ok().map(|decision| decision.is_allowed()), expected);
        }
    }
}
