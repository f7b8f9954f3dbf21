use heck::{ToKebabCase, ToLowerCamelCase, ToShoutySnakeCase, ToUpperCamelCase};
use platform_hosting::{SecretMarkers, ValueShape};

/// The spellings of these names that are not judged as `secret` says.
fn misjudged(names: &str, shape: ValueShape, secret: bool) -> Vec<String> {
    let spellings = names.split_whitespace().flat_map(|name| {
        let joined = name.replace('_', "");
        [
            name.to_owned(),
            name.to_lower_camel_case(),
            name.to_upper_camel_case(),
            name.to_shouty_snake_case(),
            name.to_kebab_case(),
            joined.to_uppercase(),
            joined,
        ]
    });
    spellings.filter(|name| SecretMarkers::new().is_secret(name, shape) != secret).collect()
}

#[test]
fn credentials_are_secret_in_any_casing_run_together_or_not() {
    let names = "password token secret api_key x_api_key db_passphrase secret_value client_secret access_token refresh_tokens \
        private_key private_key_pem key_pem aws_secret_access_key smtp_pass db_pwd new_password password_confirmation \
        password_hash password2 password_admin api_key_prod token_for_upload sign_in_token acme_key acme_token otp otp_code \
        one_time_code recovery_codes seed_phrase security_answer code_verifier client_assertion connection_string \
        credentials credentials_json authorization authorization_header basic_auth session_cookie jwt pin card_cvv \
        secret_string oauth_token request_token x_client_authentication account_primary_key tfa_code token_code \
        value_of_password login_with_password bearer";
    assert_eq!(misjudged(names, ValueShape::Text, true), [""; 0]);
    assert_eq!(misjudged("password pin otp", ValueShape::Number, true), [""; 0]);
    assert_eq!(
        misjudged("credentials client_secret basic_auth", ValueShape::Object, true),
        [""; 0]
    );
}

#[test]
fn ordinary_names_are_not() {
    let names = "key keys max_tokens page_token next_page_token continuation_token client_request_token secret_name \
        secret_id sort_key public_key ssh_public_key idempotency_key issue_key project_id_or_key api_key_id token_type \
        token_url tokenizer author keyword monkey secretary passwordless bypass compass mapping shipping spin passenger \
        password_policy private_key_path country_code status_code code pass_rate auth_method credit session_id \
        primary_key table_primary_key kms_key name_of_secret smtp_authentication charge_bearer passing_text";
    for name in ["s3_key", "S3Key", "non_secret"] {
        assert!(!SecretMarkers::new().is_secret(name, ValueShape::Text), "{name}");
    }
    assert_eq!(misjudged(names, ValueShape::Text, false), [""; 0]);
    assert_eq!(misjudged("must_change_password has_api_key", ValueShape::Boolean, false), [""; 0]);
    assert_eq!(
        misjudged(
            "tokens max_token tokens_per_minute acme_key archived_passwords",
            ValueShape::Number,
            false
        ),
        [""; 0]
    );
    assert_eq!(misjudged("token auth", ValueShape::Choice, false), [""; 0]);
}

#[test]
fn an_added_marker_counts_anywhere_in_a_name_and_removes_nothing() {
    let markers = SecretMarkers::new().with("Tax Number").with("").with("page_token");
    for name in ["taxNumber", "old_tax_numbers_list", "mytaxnumber", "page_token", "password"] {
        assert!(markers.is_secret(name, ValueShape::Text), "{name}");
    }
    assert!(!markers.is_secret("tax_rate", ValueShape::Text));
}
