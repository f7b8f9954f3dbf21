//! Reports what is wrong in the `[identity]` section, or in the file of keys.

use std::collections::BTreeMap;

use platform_hosting::{
    Declare, Finding, HostStartupError, Principal,
    diagnostics::{Diagnostic, Location},
};

/// Who is told: startup, or whoever reads the file of keys later.
pub(crate) trait Report {
    fn fault(&mut self, fault: HostStartupError);
    fn report(&mut self, finding: Finding);
}

impl Report for Declare<'_> {
    fn fault(&mut self, fault: HostStartupError) {
        Declare::fault(self, fault);
    }

    fn report(&mut self, finding: Finding) {
        Declare::report(self, finding);
    }
}

impl Report for Vec<HostStartupError> {
    fn fault(&mut self, fault: HostStartupError) {
        self.push(fault);
    }

    fn report(&mut self, _: Finding) {}
}

pub(crate) fn fault(report: &mut impl Report, at: Location, message: &str, help: &str) {
    report
        .fault(HostStartupError::invalid_configuration(Diagnostic::new(message).at(at).help(help)));
}

pub(crate) fn check_attributes(
    attributes: &BTreeMap<String, String>,
    at: &Location,
    report: &mut impl Report,
) {
    for (name, value) in attributes {
        if !Principal::is_attribute_name(name) {
            let help = "use letters, digits, `_` and `-`; `subject` and `issuer` are taken";
            fault(report, at.child(name).key(), "this cannot be the name of an attribute", help);
        } else if value.trim().is_empty() {
            fault(report, at.child(name), "the attribute is blank", "fill it in, or remove it");
        }
    }
}
