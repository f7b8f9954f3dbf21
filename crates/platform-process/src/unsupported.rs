//! What stands in for the kernel's means where there are none.

use std::io;

use crate::{Sandbox, guarded::Guarded};

#[derive(Debug)]
pub(crate) enum Rules {}

pub(crate) fn obstacle(_: Option<&Sandbox>) -> Option<&'static str> {
    Some("only Linux has Landlock")
}

pub(crate) fn has_ended(_: std::process::ExitStatus) -> bool {
    false
}

impl Rules {
    pub(crate) fn all_but(_: Guarded) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn only(_: &Sandbox, _: Option<u16>, _: Guarded) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn are_current(&self, _: &Guarded) -> bool {
        match *self {}
    }

    pub(crate) fn predate(&self, _: &std::path::Path) -> bool {
        match *self {}
    }

    pub(crate) fn reach_into(&self, _: &Guarded) -> bool {
        match *self {}
    }
}

pub(crate) fn launch<T>(
    rules: &Rules,
    _: Option<&Sandbox>,
    _: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    match *rules {}
}
