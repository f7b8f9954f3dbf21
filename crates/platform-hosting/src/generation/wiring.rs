//! The parts that a generation is built from.

use crate::{Declarations, Declare, module::DynModule};

/// In the order in which they declare.
pub(crate) type Wiring = Vec<Part>;

pub(crate) enum Part {
    /// What the product has declared on the builder.
    Product(Box<dyn FnOnce(&mut Declare<'_>) + Send>),
    Module(Box<dyn DynModule>),
    /// In place of a part that lasts as long as the process.
    Repeated(Declarations),
}

/// A part that has declared.
pub(crate) enum Member {
    /// A module whose successor takes its place at a reload.
    OfGeneration(Box<dyn DynModule>),
    /// The product's declarations, or a module that has no successor.
    OfProcess(Option<Box<dyn DynModule>>, Declarations),
}

impl Part {
    /// `None` for what is only repeated.
    pub(super) fn declare(self, declare: &mut Declare<'_>) -> Option<Member> {
        match self {
            Self::Product(declaration) => Some(Member::OfProcess(None, declare.once(declaration))),
            Self::Module(mut module) if module.successor().is_some() => {
                module.declare(declare);
                Some(Member::OfGeneration(module))
            }
            Self::Module(mut module) => {
                let declared = declare.once(|declare| module.declare(declare));
                Some(Member::OfProcess(Some(module), declared))
            }
            Self::Repeated(declared) => {
                declared.repeat(declare);
                None
            }
        }
    }
}

impl Member {
    pub(crate) fn module(&mut self) -> Option<&mut Box<dyn DynModule>> {
        match self {
            Self::OfGeneration(module) => Some(module),
            Self::OfProcess(module, _) => module.as_mut(),
        }
    }

    /// What stands for it in the next generation. The error is the name of a module that had a
    /// successor, and now has none that could be succeeded in turn.
    pub(crate) fn next(&self) -> Result<Part, String> {
        match self {
            Self::OfGeneration(module) => {
                let successor = module.successor().filter(|next| next.successor().is_some());
                successor.map(Part::Module).ok_or_else(|| module.name().to_owned())
            }
            Self::OfProcess(_, declared) => Ok(Part::Repeated(declared.clone())),
        }
    }
}
