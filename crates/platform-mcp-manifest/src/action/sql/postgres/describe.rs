//! Finds types for a statement's parameters that the server takes, as near to the preferred ones as can be.

use platform_store::postgres::{Column, Event, Oid, Pipeline, Session};

use super::{
    types::{INFERRED, TEXT},
    uses::{Use, uses},
};
use crate::action::sql::{Statement, Trouble};

/// The server could not infer a parameter's type.
const UNDETERMINED: &str = "SQLSTATE 42P18";
/// Those with which another type could help begin so.
const OF_NAMES_AND_TYPES: &str = "SQLSTATE 42";
const UNKNOWN_NAMES: [&str; 3] = ["SQLSTATE 42703", "SQLSTATE 42P01", "SQLSTATE 42601"];

pub(super) struct Description {
    pub(super) text: String,
    /// For each of its `$1`, `$2` and so on.
    pub(super) parameters: Vec<Parameter>,
    pub(super) columns: Vec<Column>,
}

pub(super) struct Parameter {
    /// Of its name in [`Statement::names`].
    pub(super) name: usize,
    /// What the server is told, which may be [`INFERRED`].
    pub(super) asked: Oid,
    /// What it then is.
    pub(super) settled: Oid,
}

/// A statement's text, with the use that each of its `$1`, `$2` and so on stands for.
struct Numbered {
    text: String,
    uses: Vec<Use>,
    /// Whether a parameter whose type cannot be inferred is taken as text.
    falls_back_to_text: bool,
}

/// `session` is in a transaction, which stays usable.
pub(super) async fn describe(
    statement: &Statement,
    session: &mut Session,
) -> Result<Description, Trouble> {
    let uses = uses(statement);
    session.script("SAVEPOINT describing").await?;
    if !statement.lexed.reads() && !statement.lexed.writes() {
        require_parameters_taken(statement, &uses, session).await?;
    }
    match Numbered::shared(statement, &uses).search(session).await {
        Err(trouble) if is_about_types(&trouble) => {
            Numbered::apart(statement, uses).search(session).await
        }
        described => described,
    }
}

/// Told their types, the server accepts parameters even for a statement that can take none.
async fn require_parameters_taken(
    statement: &Statement,
    uses: &[Use],
    session: &mut Session,
) -> Result<(), Trouble> {
    let numbered = Numbered::shared(statement, uses);
    match numbered.attempt(&[], session).await {
        Ok(described) if described.parameters.len() < numbered.uses.len() => {
            Err(Trouble::Unusable("a statement of this kind takes no parameters".to_owned()))
        }
        Ok(_) | Err(Trouble::Failed { .. }) => Ok(()),
        Err(other) => Err(other),
    }
}

fn is_about_types(trouble: &Trouble) -> bool {
    matches!(trouble, Trouble::Failed { code, .. }
        if code.starts_with(OF_NAMES_AND_TYPES) && !UNKNOWN_NAMES.contains(&code.as_str()))
}

impl Numbered {
    /// Like uses are one parameter. `GROUP BY` needs this, to see that two expressions are the same.
    fn shared(statement: &Statement, all: &[Use]) -> Self {
        let mut uses = Vec::new();
        let text = statement.marked(|marker| {
            let this = all[marker.position];
            let index = uses.iter().position(|known| *known == this).unwrap_or(uses.len());
            if index == uses.len() {
                uses.push(this);
            }
            format!("(${})", index + 1)
        });
        Self { text, uses, falls_back_to_text: false }
    }

    /// For a name that stands where two types are needed, or none can be inferred.
    fn apart(statement: &Statement, uses: Vec<Use>) -> Self {
        let text = statement.marked(|marker| format!("(${})", marker.position + 1));
        Self { text, uses, falls_back_to_text: true }
    }

    async fn search(&self, session: &mut Session) -> Result<Description, Trouble> {
        let preferred = self.types(|this| if this.is_preferred { this.declared } else { INFERRED });
        let refusal = match self.attempt(&preferred, session).await {
            Err(refusal) if is_about_types(&refusal) => refusal,
            described => return described,
        };
        for types in self.alternatives_to(&preferred) {
            match self.attempt(&types, session).await {
                Ok(described) => return self.approach(&preferred, types, described, session).await,
                Err(Trouble::Failed { .. }) => {}
                Err(other) => return Err(other),
            }
        }
        Err(refusal)
    }

    fn types(&self, of: impl Fn(&Use) -> Oid) -> Vec<Oid> {
        self.uses.iter().map(of).collect()
    }

    /// All inferred, all declared, and each with one parameter the other way.
    fn alternatives_to(&self, preferred: &[Oid]) -> Vec<Vec<Oid>> {
        let mut alternatives = vec![self.types(|_| INFERRED), self.types(|this| this.declared)];
        for (index, this) in self.uses.iter().enumerate() {
            let mut types = preferred.to_vec();
            types[index] = if this.is_preferred { INFERRED } else { this.declared };
            if !alternatives.contains(&types) {
                alternatives.push(types);
            }
        }
        alternatives.retain(|types| types != preferred);
        alternatives
    }

    /// From `types`, which work, gives each parameter its preferred type if that works too.
    async fn approach(
        &self,
        preferred: &[Oid],
        mut types: Vec<Oid>,
        mut described: Description,
        session: &mut Session,
    ) -> Result<Description, Trouble> {
        for index in 0..types.len() {
            let mut nearer = types.clone();
            nearer[index] = preferred[index];
            if nearer == types || nearer == preferred {
                continue;
            }
            match self.attempt(&nearer, session).await {
                Ok(better) => (types, described) = (nearer, better),
                Err(Trouble::Failed { .. }) => {}
                Err(other) => return Err(other),
            }
        }
        Ok(described)
    }

    async fn attempt(&self, types: &[Oid], session: &mut Session) -> Result<Description, Trouble> {
        let mut types = types.to_vec();
        loop {
            let refusal = match self.ask(&types, session).await {
                Err(refusal @ Trouble::Failed { .. }) => refusal,
                described => return described,
            };
            session.script("ROLLBACK TO describing").await?;
            match undetermined(&refusal).and_then(|index| types.get_mut(index)) {
                Some(open) if self.falls_back_to_text && *open == INFERRED => *open = TEXT.one,
                _ => return Err(refusal),
            }
        }
    }

    async fn ask(&self, types: &[Oid], session: &mut Session) -> Result<Description, Trouble> {
        let mut pipeline = Pipeline::default();
        pipeline.describe(&self.text, types)?;
        session.send(pipeline).await?;
        let (mut settled, mut columns) = (Vec::new(), Vec::new());
        while let Some(event) = session.next().await? {
            match event {
                Event::Parameters(types) => settled = types,
                Event::Columns(described) => columns = described,
                _ => {}
            }
        }
        let mut parameters = Vec::new();
        for (index, (this, settled)) in self.uses.iter().zip(settled).enumerate() {
            let asked = types.get(index).copied().unwrap_or(INFERRED);
            parameters.push(Parameter { name: this.name, asked, settled });
        }
        Ok(Description { text: self.text.clone(), parameters, columns })
    }
}

/// The index of the parameter whose type the server says that it cannot infer.
fn undetermined(refusal: &Trouble) -> Option<usize> {
    let Trouble::Failed { code, message, .. } = refusal else { return None };
    if code != UNDETERMINED {
        return None;
    }
    let (_, rest) = message.split_once('$')?;
    let digits = rest.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse::<usize>().ok()?.checked_sub(1)
}
