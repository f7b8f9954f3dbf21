//! Where the provider sends a person back to.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode};
use platform_hosting::AuthenticationError;

use super::{
    Server,
    consent::Agreed,
    page::{self, Page},
};
use crate::{
    fields::Fields,
    secret::{digest, random_text},
    sign_in::Holder,
};

const CODE_LIFETIME: Duration = Duration::from_secs(120);

impl Server {
    pub(super) async fn come_back(&self, query: &str, headers: &HeaderMap) -> Page {
        let fields = Fields::parse(query.as_bytes()).unwrap_or_default();
        let state = fields.get("state").unwrap_or_default();
        if let Some(onward) = self.on_to_the_console(state, &fields) {
            return onward;
        }
        let agreed = self.agreed(state, headers);
        let is_allowed =
            |agreed: &Agreed| self.settings.origins.may_get_a_code(&agreed.asked.consent.redirect);
        let Some(agreed) = agreed.filter(is_allowed) else {
            let why = "This sign-in took too long, is already done, or began in another browser. Nothing was given to any application. Start again from yours.";
            return page::problem(
                StatusCode::BAD_REQUEST,
                "Nobody has agreed to this in this browser",
                why,
            );
        };
        let (redirect, own_state) = (&agreed.asked.consent.redirect, agreed.asked.state.as_deref());
        let mut response = match self.code_for(&agreed, &fields).await {
            Ok(code) => self.answer(redirect, own_state, &[("code", &code)]),
            Err(error) => {
                self.complain("a person was not signed in", &error);
                let (code, description) = match error.is_unavailable() {
                    true => (
                        "temporarily_unavailable",
                        "the provider or the store did not answer as it should; the server's log says how",
                    ),
                    false => {
                        ("access_denied", "the person was not signed in; the server's log says why")
                    }
                };
                self.refuse(redirect, own_state, code, description)
            }
        };
        self.forget_agreed(state, &mut response);
        response
    }

    async fn code_for(
        &self,
        agreed: &Agreed,
        fields: &Fields,
    ) -> Result<String, AuthenticationError> {
        self.provider.check_answer(fields.get("iss")).await?;
        let Some(theirs) = fields.get("code") else {
            let error = fields.get("error").unwrap_or("no code");
            return Err(AuthenticationError::rejected(format!(
                "the provider answered {:?}",
                format!("{error:.64}")
            )));
        };
        let vouched = self.provider.redeem(theirs, &agreed.verifier).await?;
        let secret = random_text();
        let holder = Holder::Client {
            consent: Box::new(agreed.asked.consent.clone()),
            code: digest(&[&secret]),
            code_expires: SystemTime::now() + CODE_LIFETIME,
            rotation: None,
        };
        let begun = self.begin_sign_in(vouched, holder, self.settings.sign_in_lifetime).await;
        Ok(format!("{}_{secret}", begun?))
    }
}
