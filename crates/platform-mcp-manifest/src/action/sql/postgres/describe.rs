//! Finds types for a statement's parameters that the server takes, as near to the preferred ones as can be.

use std::collections::HashSet;

use platform_store::postgres::{Column, Event, Oid, Pipeline, Session};

use super::{
    types::{INFERRED, TEXT},
    uses::{Use, uses},
};
use crate::action::sql::{Statement, Trouble};

/// The server could not infer a parameter's type.
const UNDETERMINED: &str = "SQLSTATE 42P18";
/// Another type could help with a refusal of these classes, unless it is of a name or of the syntax.
const OF_TYPES: [&str; 2] = ["SQLSTATE 42", "SQLSTATE 22"];
const OF_WORDS: [&str; 3] = ["SQLSTATE 42703", "SQLSTATE 42P01", "SQLSTATE 42601"];
/// `GROUP BY` and `DISTINCT` have not seen that two expressions are the same.
const OF_TWINS: [&str; 2] = ["SQLSTATE 42803", "SQLSTATE 42P10"];
/// `text`, `char` and `varchar`.
const TEXTUAL: [Oid; 3] = [TEXT.one, 1042, 1043];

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
}

/// Which uses of one name are one parameter. That then has the type of the first, which may not suit the rest.
#[derive(Clone, Copy)]
enum Sharing {
    None,
    AllButCompared,
    All,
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
    let mut numbered = Numbered::new(statement, &uses, Sharing::None);
    let mut described = numbered.search(session).await;
    for sharing in [Sharing::AllButCompared, Sharing::All] {
        let shared = Numbered::new(statement, &uses, sharing);
        if described.as_ref().is_err_and(is_about_types) && shared.text != numbered.text {
            numbered = shared;
            described = numbered.search(session).await;
        }
    }
    let described = numbered.with_open_uses_typed(described?, session).await?;
    require_numeric_order(statement, &numbered.uses, &described)?;
    Ok(described)
}

/// As text, 9 is greater than 10.
fn require_numeric_order(
    statement: &Statement,
    uses: &[Use],
    described: &Description,
) -> Result<(), Trouble> {
    for (this, parameter) in uses.iter().zip(&described.parameters) {
        if this.is_ordered_number && TEXTUAL.contains(&parameter.settled) {
            let name = &statement.names[this.name];
            return Err(Trouble::Unusable(format!(
                "`{{{name}}}` is a number, and would be ordered as text; cast the other side to `numeric`, or write `{{{name}}}::text`"
            )));
        }
    }
    Ok(())
}

/// Told their types, the server accepts parameters even for a statement that can take none.
async fn require_parameters_taken(
    statement: &Statement,
    uses: &[Use],
    session: &mut Session,
) -> Result<(), Trouble> {
    let numbered = Numbered::new(statement, uses, Sharing::All);
    let described = numbered.if_accepted(&[], session).await?;
    if described.is_some_and(|described| described.parameters.len() < numbered.uses.len()) {
        return Err(Trouble::Unusable("a statement of this kind takes no parameters".to_owned()));
    }
    Ok(())
}

fn is_about_types(trouble: &Trouble) -> bool {
    has_code(trouble, &OF_TYPES) && !has_code(trouble, &OF_WORDS)
}

pub(super) fn has_code(trouble: &Trouble, starts: &[&str]) -> bool {
    matches!(trouble, Trouble::Failed { code, .. } if starts.iter().any(|start| code.starts_with(start)))
}

impl Numbered {
    fn new(statement: &Statement, all: &[Use], sharing: Sharing) -> Self {
        let mut uses: Vec<Use> = Vec::new();
        let text = statement.marked(|marker| {
            let this = &all[marker.position];
            let index = uses.iter().position(|known| match sharing {
                Sharing::None => false,
                Sharing::AllButCompared => known == this && !this.is_compared,
                Sharing::All => known.name == this.name && known.choices == this.choices,
            });
            if index.is_none() {
                uses.push(this.clone());
            }
            format!("(${})", index.map_or(uses.len(), |index| index + 1))
        });
        Self { text, uses }
    }

    async fn search(&self, session: &mut Session) -> Result<Description, Trouble> {
        let best = self.types(|this| this.choices[0]);
        let refusal = match self.attempt(&best, session).await {
            Err(refusal) if is_about_types(&refusal) && !has_code(&refusal, &OF_TWINS) => refusal,
            described => return described,
        };
        for types in self.alternatives_to(&best) {
            if let Some(described) = self.if_accepted(&types, session).await? {
                return self.improve(types, described, session).await;
            }
        }
        Err(refusal)
    }

    /// A use whose place says little of its type gets that of the name's other uses, if it can.
    async fn with_open_uses_typed(
        &self,
        mut described: Description,
        session: &mut Session,
    ) -> Result<Description, Trouble> {
        for (index, this) in self.uses.iter().enumerate().filter(|(_, this)| this.is_open) {
            let of_name = self
                .uses
                .iter()
                .zip(&described.parameters)
                .filter(|(other, _)| other.name == this.name);
            let Some((_, model)) = of_name.min_by_key(|(other, _)| other.is_open) else { continue };
            let own = &described.parameters[index];
            if own.asked != INFERRED
                || own.settled == model.settled
                || TEXTUAL.contains(&model.settled)
            {
                continue;
            }
            let mut types =
                Vec::from_iter(described.parameters.iter().map(|parameter| parameter.asked));
            types[index] = model.settled;
            if let Some(typed) = self.if_accepted(&types, session).await? {
                described = typed;
            }
        }
        Ok(described)
    }

    fn types(&self, of: impl Fn(&Use) -> Oid) -> Vec<Oid> {
        self.uses.iter().map(of).collect()
    }

    /// All inferred, all declared in either way, and then each with one parameter changed.
    fn alternatives_to(&self, best: &[Oid]) -> Vec<Vec<Oid>> {
        let declared = |this: &Use| {
            Vec::from_iter(this.choices.iter().copied().filter(|oid| *oid != INFERRED))
        };
        let mut all = vec![
            self.types(|_| INFERRED),
            self.types(|this| declared(this).first().copied().unwrap_or(INFERRED)),
            self.types(|this| declared(this).last().copied().unwrap_or(INFERRED)),
        ];
        for (index, this) in self.uses.iter().enumerate() {
            for choice in &this.choices[1..] {
                let mut types = best.to_vec();
                types[index] = *choice;
                all.push(types);
            }
        }
        let mut tried = HashSet::from([best.to_vec()]);
        all.retain(|types| tried.insert(types.clone()));
        all
    }

    /// From `types`, which work, gives each parameter the best of its choices that works too.
    async fn improve(
        &self,
        mut types: Vec<Oid>,
        mut described: Description,
        session: &mut Session,
    ) -> Result<Description, Trouble> {
        for (index, this) in self.uses.iter().enumerate() {
            let present = types[index];
            for choice in this.choices.iter().take_while(|choice| **choice != present) {
                let mut better = types.clone();
                better[index] = *choice;
                if let Some(with_it) = self.if_accepted(&better, session).await? {
                    (types, described) = (better, with_it);
                    break;
                }
            }
        }
        Ok(described)
    }

    /// `None` if the server refuses the statement with these types.
    async fn if_accepted(
        &self,
        types: &[Oid],
        session: &mut Session,
    ) -> Result<Option<Description>, Trouble> {
        match self.attempt(types, session).await {
            Ok(described) => Ok(Some(described)),
            Err(Trouble::Failed { .. }) => Ok(None),
            Err(other) => Err(other),
        }
    }

    /// A parameter whose type cannot be inferred has the schema's, or else is text.
    async fn attempt(&self, types: &[Oid], session: &mut Session) -> Result<Description, Trouble> {
        let mut types = types.to_vec();
        loop {
            let refusal = match self.ask(&types, session).await {
                Err(refusal @ Trouble::Failed { .. }) => refusal,
                described => return described,
            };
            session.script("ROLLBACK TO describing").await?;
            let open = undetermined(&refusal).filter(|index| types.get(*index) == Some(&INFERRED));
            let Some(index) = open else { return Err(refusal) };
            let mut choices = self.uses[index].choices.iter().copied();
            types[index] = choices.find(|oid| *oid != INFERRED).unwrap_or(TEXT.one);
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
