use std::collections::HashMap;

use parking_lot::RwLock;
use platform_config::{SecretMarkers, ValueShape};

pub(super) const REDACTED: &str = "[redacted]";

/// Which field names are secret-shaped. Every call has a span, so each name is judged only once.
pub(super) struct SecretFields {
    pub(super) markers: SecretMarkers,
    pub(super) judged: RwLock<HashMap<&'static str, bool>>,
}

impl SecretFields {
    pub(super) fn contains(&self, name: &'static str) -> bool {
        if let Some(known) = self.judged.read().get(name) {
            return *known;
        }
        let secret = self.markers.is_secret(name, ValueShape::Text);
        self.judged.write().insert(name, secret);
        secret
    }
}
