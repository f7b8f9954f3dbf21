//! The confinement of a command or a server, and what startup has to say of it.

use std::sync::Arc;

use platform_hosting::{
    BoxError, FilesRead, Finding, Prepare,
    diagnostics::{Diagnostic, Location},
};
use platform_mcp::{Backend, BackendStart, ToolBuilder};
use platform_process::{Confinement, Program};

/// A confinement, as one generation has it. The default is none. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Confined(pub(crate) Option<Arc<Checks>>);

pub(crate) struct Checks {
    pub(crate) confinement: Arc<Confinement>,
    pub(crate) files: FilesRead,
    /// Of the `sandbox`. Without one, of a `command`.
    pub(crate) at: Location,
    pub(crate) serves_http: bool,
}

impl Confined {
    pub(crate) fn confinement(&self) -> Option<&Arc<Confinement>> {
        self.0.as_ref().map(|checks| &checks.confinement)
    }

    pub(crate) fn program(&self, command: std::process::Command) -> Program {
        match self.confinement() {
            Some(confinement) => Program::new(command).confined(confinement.clone()),
            None => Program::new(command),
        }
    }

    /// Has it checked, if `tool` is exposed.
    pub(crate) fn back(&self, tool: ToolBuilder) -> ToolBuilder {
        match &self.0 {
            Some(checks) => tool.backend(checks.clone()),
            None => tool,
        }
    }
}

impl Backend for Checks {
    fn check(&self, prepare: &mut Prepare<'_>) {
        self.check_width(prepare);
        self.check_machine(prepare);
        // A server that a reload keeps has been following the files of an earlier generation.
        let (confinement, files) = (self.confinement.clone(), self.files.clone());
        prepare.on_success(move || confinement.follow(&files));
    }

    async fn start(&self, _: &BackendStart) -> Result<(), BoxError> {
        Ok(())
    }
}

impl Checks {
    fn check_width(&self, prepare: &mut Prepare<'_>) {
        for overreach in self.confinement.overreaches(&self.files) {
            let (key, verb) = if overreach.writes { ("write", "change") } else { ("read", "read") };
            let file = overreach.file.display();
            let wide = Diagnostic::new(format!("this would let the program {verb} {file}, which is the gate's"))
                .at(self.at.child(key).child(overreach.index))
                .help("list only the folders below it that the program needs, or move the gate's file elsewhere");
            prepare.report(Finding::fault("sandbox_too_wide", wide));
        }
    }

    fn check_machine(&self, prepare: &mut Prepare<'_>) {
        let Some(why) = self.confinement.obstacle() else { return };
        let unavailable = Diagnostic::new(format!("this machine cannot confine a program: {why}"))
            .at(self.at.clone());
        let is_for_others = self.serves_http && prepare.authenticates();
        if is_for_others || self.confinement.sandbox().is_some() {
            let help = "serve on a machine that can, or write `sandbox: none` beside each `command` that you trust with the gate's keys";
            prepare.fault_at_start(Finding::warning("sandbox_unavailable", unavailable.help(help)));
        } else {
            let unconfined = unavailable
                .note("programs run unconfined, since the gate serves only this machine")
                .help("write `sandbox: none` beside each `command` to say that this is meant");
            prepare.report(Finding::warning("sandbox_unavailable", unconfined));
            self.confinement.waive_if_unavailable();
        }
    }
}
