//! Children, pools and tokens that outlive a reload, each under a digest of its settings.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

type Key = (TypeId, [u8; 32]);

/// A manifest and its successors share it. It keeps nothing alive: the tools of some generation do.
#[derive(Clone, Default)]
pub(crate) struct Kept(Arc<Mutex<HashMap<Key, Weak<dyn Any + Send + Sync>>>>);

/// The settings of one thing, as far as they are read. Secrets are among them, so it is never shown.
#[derive(Clone, Default)]
pub(crate) struct Fingerprint(Sha256);

impl Fingerprint {
    pub(crate) fn add(&mut self, setting: impl AsRef<[u8]>) {
        self.0.update(setting.as_ref().len().to_be_bytes());
        self.0.update(setting);
    }
}

impl Kept {
    /// The one that an earlier generation has with the same settings, or else a new one.
    pub(crate) fn get_or_make<T: Any + Send + Sync>(
        &self,
        settings: &Fingerprint,
        make: impl FnOnce() -> T,
    ) -> Arc<T> {
        let key = (TypeId::of::<T>(), settings.0.clone().finalize().into());
        let mut kept = self.0.lock();
        if let Some(known) = kept.get(&key).and_then(Weak::upgrade) {
            return known.downcast().expect("its key has its type");
        }
        kept.retain(|_, one| one.strong_count() > 0);
        let made = Arc::new(make());
        kept.insert(key, Arc::downgrade(&made) as _);
        made
    }
}
