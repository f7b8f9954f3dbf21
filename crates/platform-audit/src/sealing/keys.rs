//! Ed25519 keys, in the PEM forms that OpenSSL reads and writes.

use aws_lc_rs::{
    encoding::AsDer,
    signature::{ED25519, Ed25519KeyPair, KeyPair, ParsedPublicKey},
};
use pem::{EncodeConfig, LineEnding, Pem};

use super::sha256;

const PRIVATE: &str = "PRIVATE KEY";
const PUBLIC: &str = "PUBLIC KEY";

/// Why there is no key. It never quotes one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct KeyError(&'static str);

/// The private key with which a trail is sealed.
pub struct SigningKey {
    pair: Ed25519KeyPair,
    public: PublicKey,
}

impl SigningKey {
    /// A new one, from the operating system's randomness.
    pub fn generate() -> Result<Self, KeyError> {
        Self::of(Ed25519KeyPair::generate().map_err(|_| KeyError("no key could be generated"))?)
    }

    pub(crate) fn from_pem(text: &str) -> Result<Self, KeyError> {
        let blocks = pem::parse_many(text).unwrap_or_default();
        let private = Vec::from_iter(blocks.iter().filter(|block| block.tag() == PRIVATE));
        let block = match private[..] {
            [block] => block,
            [] if blocks.iter().any(|block| block.tag() == PUBLIC) => {
                return Err(KeyError("it is a public key"));
            }
            [] => return Err(KeyError("it is no unencrypted private key in PEM")),
            _ => return Err(KeyError("it holds several private keys")),
        };
        let pair = Ed25519KeyPair::from_pkcs8_maybe_unchecked(block.contents());
        Self::of(pair.map_err(|_| KeyError("it is no Ed25519 key"))?)
    }

    fn of(pair: Ed25519KeyPair) -> Result<Self, KeyError> {
        let der = pair.public_key().as_der().map_err(|_| KeyError("it has no public key"))?;
        Ok(Self { public: PublicKey::from_der(der.as_ref())?, pair })
    }

    /// The secret itself, as PKCS #8 in PEM. It is what `[audit] signing_key` takes.
    pub fn expose_pem(&self) -> String {
        encode(PRIVATE, self.pair.to_pkcs8v1().expect("a sound key can be written").as_ref())
    }

    /// The key that verifies what this one signs.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }

    pub(super) fn sign(&self, statement: &str) -> String {
        hex::encode(self.pair.sign(statement.as_bytes()))
    }
}

impl std::fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SigningKey").field("id", &self.public.id).finish_non_exhaustive()
    }
}

/// A key with which a trail is verified.
#[derive(Clone)]
pub struct PublicKey {
    parsed: ParsedPublicKey,
    id: String,
}

impl PublicKey {
    /// Reads every key in PEM text. There must be one, and none may be private.
    pub fn all_in_pem(text: &str) -> Result<Vec<Self>, KeyError> {
        let blocks = pem::parse_many(text).unwrap_or_default();
        if blocks.iter().any(|block| block.tag().ends_with(PRIVATE)) {
            return Err(KeyError("it holds a private key"));
        }
        if blocks.is_empty() || blocks.iter().any(|block| block.tag() != PUBLIC) {
            return Err(KeyError("it is no public key in PEM"));
        }
        blocks.iter().map(|block| Self::from_der(block.contents())).collect()
    }

    fn from_der(der: &[u8]) -> Result<Self, KeyError> {
        let parsed = ParsedPublicKey::new(&ED25519, der);
        let parsed = parsed.map_err(|_| KeyError("it is no Ed25519 key"))?;
        Ok(Self { parsed, id: sha256(der)[..16].to_owned() })
    }

    /// The 16 hex digits by which seals name it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its `SubjectPublicKeyInfo`, in PEM.
    pub fn to_pem(&self) -> String {
        encode(PUBLIC, self.parsed.as_ref())
    }
}

impl std::fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("PublicKey").field(&self.id).finish()
    }
}

fn encode(tag: &str, der: &[u8]) -> String {
    pem::encode_config(&Pem::new(tag, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

/// Why something is not known to be signed.
pub(crate) enum Unsigned {
    UnknownKey,
    BadSignature,
}

/// A seal or a mark.
pub(crate) trait Signed {
    fn statement(&self) -> String;
    fn key(&self) -> &str;
    fn signature(&self) -> &str;

    fn check(&self, keys: &[PublicKey]) -> Result<(), Unsigned> {
        let key = keys.iter().find(|key| key.id == self.key()).ok_or(Unsigned::UnknownKey)?;
        let signature = hex::decode(self.signature()).unwrap_or_default();
        let is_sound = hex::encode(&signature) == self.signature()
            && key.parsed.verify_sig(self.statement().as_bytes(), &signature).is_ok();
        if is_sound { Ok(()) } else { Err(Unsigned::BadSignature) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_read_back_and_is_never_taken_for_its_other_half() {
        let key = SigningKey::generate().unwrap();
        let (private, public) = (key.expose_pem(), key.public_key().to_pem());
        let id = key.public_key().id();
        assert_eq!(SigningKey::from_pem(&private).unwrap().public_key().id(), id);
        let noted = format!("# until March\r\n{}", public.replace('\n', "\r\n")).repeat(2);
        let keys = PublicKey::all_in_pem(&noted).unwrap();
        assert_eq!(Vec::from_iter(keys.iter().map(PublicKey::id)), [id, id]);

        assert_eq!(SigningKey::from_pem(&public).unwrap_err().0, "it is a public key");
        assert!(SigningKey::from_pem(&private.repeat(2)).unwrap_err().0.contains("several"));
        assert_eq!(PublicKey::all_in_pem(&private).unwrap_err().0, "it holds a private key");
        assert_eq!(PublicKey::all_in_pem("").unwrap_err().0, "it is no public key in PEM");
    }
}
