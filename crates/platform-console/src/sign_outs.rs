//! The sign-ins that were ended before their time. A cookie can be copied, so removing it ends nothing.

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use parking_lot::Mutex;
use platform_hosting::{
    BoxError,
    hold::{Hold, HoldState, Holds},
};

pub(crate) enum SignOuts {
    /// Each is a hold that has ended, which every replica sees, and which the store drops by itself.
    Stored(Box<Holds>),
    /// With no store. A sign-in then counts only on the process that began it. By id, with its end.
    Remembered(Remembered),
}

/// Clones share it, so a reload brings no sign-in back.
pub(crate) type Remembered = Arc<Mutex<HashMap<String, SystemTime>>>;

/// No address of a request's page can name it, for its slash.
fn stored_id(sign_in: &str) -> String {
    format!("sign-out/{sign_in}")
}

impl SignOuts {
    pub(crate) fn new(holds: Option<&Holds>, remembered: &Remembered) -> Self {
        match holds {
            Some(holds) => Self::Stored(Box::new(holds.clone())),
            None => Self::Remembered(remembered.clone()),
        }
    }

    /// The cookie of `sign_in` has expired by `until`.
    pub(crate) async fn add(&self, sign_in: &str, until: SystemTime) -> Result<(), BoxError> {
        match self {
            Self::Stored(holds) => {
                let id = stored_id(sign_in);
                let mut hold = Hold::new(&id, &id, until);
                hold.state = HoldState::Used;
                hold.fingerprint = Some(id);
                holds.hold(&hold, 1).await?.ok_or("the store did not take it")?;
            }
            Self::Remembered(ended) => {
                let mut ended = ended.lock();
                ended.retain(|_, until| *until > SystemTime::now());
                ended.insert(sign_in.to_owned(), until);
            }
        }
        Ok(())
    }

    pub(crate) async fn has(&self, sign_in: &str) -> Result<bool, BoxError> {
        Ok(match self {
            Self::Stored(holds) => holds.get(&stored_id(sign_in)).await?.is_some(),
            Self::Remembered(ended) => ended.lock().contains_key(sign_in),
        })
    }
}
