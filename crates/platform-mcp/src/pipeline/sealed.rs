//! Hides a server's state from the client that carries it. It may hold what `redact` or `fixed` keeps back.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305, XNonce,
    aead::{Aead, Generate},
};
use platform_hosting::StateKey;
use serde_json::Value;

const PURPOSE: &str = "a relayed state";

pub(super) fn seal(key: &StateKey, state: &Value) -> String {
    let cipher = XChaCha20Poly1305::new(&key.keys_for(PURPOSE)[0].into());
    let nonce = XNonce::generate();
    let sealed =
        cipher.encrypt(&nonce, state.to_string().as_bytes()).expect("it is far below 256 GB");
    BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat())
}

pub(super) fn open(key: &StateKey, text: &str) -> Option<Value> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
    let (nonce, sealed) = bytes.split_first_chunk::<24>()?;
    let opened =
        |key: [u8; 32]| XChaCha20Poly1305::new(&key.into()).decrypt(&(*nonce).into(), sealed).ok();
    serde_json::from_slice(&key.keys_for(PURPOSE).into_iter().find_map(opened)?).ok()
}
