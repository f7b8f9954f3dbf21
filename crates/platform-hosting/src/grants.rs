//! The `[permissions]` section: roles, grants and `never` rules, and the way to the rules that remember.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use platform_config::Findings;
use platform_permissions::{Approval, Grant, Never, Permission, PermissionCatalogue, Principal};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    Finding, HostStartupError, Rules, Section, Written,
    authenticator::DynAuthenticator,
    diagnostics::{Diagnostic, Location},
    remembering::{BudgetOptions, FlowOptions},
    rule_parts::{ExceptionOptions, approval, callers, declared},
};

/// Who holds which permissions. Nobody holds one without a grant.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PermissionOptions {
    /// Named lists of permissions.
    #[serde(default)]
    roles: BTreeMap<String, Vec<String>>,
    /// Who gets which permissions.
    ///
    /// A grant for `api-key` or an identity provider needs `subject`, `group`, `scope` or `everyone = true`. A
    /// caller must have all of those that it gives. Grants are matched on every request.
    #[serde(default)]
    pub(crate) grants: Vec<GrantOptions>,
    /// Calls that must not run. Startup proves that no grant admits one.
    ///
    /// A rule forbids a call that matches all of its conditions, whatever a grant says. It leans towards
    /// forbidding:
    ///
    /// - An absent, null or empty argument matches. So does one of another type than the condition is about.
    /// - Any argument matches if the caller lacks an attribute that the condition names.
    /// - Texts are compared without regard to case, Unicode form, outer spaces and invisible characters. They are
    ///   also read as paths, so `./Payroll/` is `payroll`. Under `not` they are compared exactly, which forbids
    ///   more.
    /// - One item of a list is enough: `items = { const = "payroll" }` forbids `["payroll", "site"]`.
    /// - A text that spells a number is also judged as that number.
    // What a reviewer reads in a rule is what holds, so no variable is expanded in one.
    #[schemars(extend("x-verbatim" = true))]
    #[serde(default)]
    never: Vec<NeverOptions>,
    /// Calls that are stopped once their caller has read certain things.
    ///
    /// Once there is a flow rule, everything that is exposed needs `reads` and `writes` in its manifest. A call
    /// that both reads and writes is judged by what its caller had read before it.
    #[schemars(extend("x-verbatim" = true))]
    #[serde(default)]
    flows: Vec<FlowOptions>,
    /// Limits on calls or sums over time.
    ///
    /// A call is charged, in exact decimals, in the transaction that records its start.
    ///
    /// | A call that | Is |
    /// |---|---|
    /// | Has an absent or negative amount | Denied, even if the schema has a default |
    /// | Is denied or held, by any rule | Not charged |
    /// | This budget's own approver lets past the limit | Not charged to this budget |
    /// | Surely had no effect, because it could not be sent or was turned away | Given its charge back |
    /// | Fails in another way, times out, or is cut off by a crash | Still charged |
    ///
    /// The first 100 charges in a window each leave it on time. Beyond that, neighbours are joined, so a charge may
    /// count up to a fiftieth of the window longer. Windows go by the replicas' clocks.
    #[schemars(extend("x-verbatim" = true))]
    #[serde(default)]
    budgets: Vec<BudgetOptions>,
    /// Issuers in all of which one subject is one person, such as ["corp", "api-key"]. Only then may a
    /// tool name the callers of several issuers by `{caller.subject}` alone.
    #[serde(default)]
    shared_subjects: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct GrantOptions {
    /// "local", "anonymous", "api-key", or the name of a configured issuer.
    pub(crate) issuer: String,
    /// Only this subject.
    pub(crate) subject: Option<String>,
    /// Only members of this group.
    group: Option<String>,
    /// Only requests whose token carries this scope.
    pub(crate) scope: Option<String>,
    /// Every caller of the issuer.
    #[serde(default)]
    everyone: bool,
    /// Roles to give.
    #[serde(default)]
    roles: Vec<String>,
    /// Permissions to give.
    #[serde(default)]
    permissions: Vec<String>,
    /// Only calls whose arguments meet these, by parameter: a value, a list of values, or a JSON Schema.
    /// `"{caller.NAME}"` stands for the caller's subject, issuer or attribute.
    #[schemars(extend("x-verbatim" = true))]
    #[serde(default, rename = "where")]
    conditions: Map<String, Value>,
    /// Holds each call until somebody else, who has this permission, approves it.
    #[schemars(extend("x-verbatim" = true))]
    approved_by: Option<String>,
    /// Holds each call until the caller confirms it.
    #[schemars(extend("x-verbatim" = true))]
    #[serde(default)]
    confirm: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NeverOptions {
    /// What it forbids, in a few words. A refused caller is told them.
    name: String,
    /// The tools that it is about.
    #[serde(default)]
    tools: Vec<String>,
    /// The resources that it is about, by name.
    #[serde(default)]
    resources: Vec<String>,
    /// The prompts that it is about.
    #[serde(default)]
    prompts: Vec<String>,
    /// It is also about every tool, resource and prompt that needs one of these.
    #[serde(default)]
    permissions: Vec<String>,
    /// Only calls whose arguments match all of these, by parameter.
    #[serde(default, rename = "where")]
    conditions: Map<String, Value>,
    /// Lets a call through that somebody else has approved, under a grant with `approved_by`.
    #[serde(default)]
    unless_approved: bool,
    /// Callers whom it leaves out.
    #[serde(default)]
    except: Vec<ExceptionOptions>,
    /// Makes it a plain denial. Without this, a grant that admits a forbidden call stops startup.
    #[serde(default)]
    overrides_grants: bool,
}

impl GrantOptions {
    /// The grant to its holders, with no permission in it yet.
    pub(crate) fn holders(&self) -> Grant {
        Grant::to(callers(&self.issuer, &self.subject, &self.group, &self.scope))
    }
}

/// The scopes that a client may usefully ask its authorization server for.
pub(crate) fn scopes(
    rules: &Rules,
    authenticators: &[Arc<dyn DynAuthenticator>],
) -> BTreeSet<String> {
    let mut scopes = BTreeSet::new();
    let mut with_their_own = BTreeSet::new();
    for authenticator in authenticators {
        for issuer in authenticator.issuers() {
            if let Some(own) = authenticator.scopes_to_request(&issuer) {
                scopes.extend(own);
                with_their_own.insert(issuer);
            }
        }
    }
    for callers in rules.grants().map(|grant| grant.callers()) {
        if !with_their_own.contains(callers.issuer()) {
            scopes.extend(callers.scope().map(str::to_owned));
        }
    }
    scopes
}

/// Checks the section against the catalogue, and against `issuers` if all are known.
pub(crate) fn resolve(
    section: &Section<PermissionOptions>,
    catalogue: &PermissionCatalogue,
    issuers: Option<&[String]>,
    findings: &mut Findings,
) -> Rules {
    let mut rules = Rules { shared_subjects: section.shared_subjects.clone(), ..Rules::default() };
    for (role, names) in &section.roles {
        let at = section.location().child("roles").child(role);
        rules.roles.insert(
            role.clone(),
            declared(names, catalogue, &format!("role `{role}`"), &at, findings),
        );
    }
    for (index, options) in section.grants.iter().enumerate() {
        let at = section.location().child("grants").child(index);
        check_holders(options, &at, issuers, findings);
        let mut grant = with_roles(options, &rules.roles, &at.child("roles"), findings);
        for permission in
            declared(&options.permissions, catalogue, "a grant", &at.child("permissions"), findings)
        {
            grant = grant.permission(permission);
        }
        for (parameter, condition) in &options.conditions {
            grant = grant.when(parameter, condition.clone());
        }
        let grant = with_approval(grant, options, catalogue, &at, findings);
        rules.grants.push(Written::new(grant, at));
    }
    for (index, options) in section.never.iter().enumerate() {
        let at = section.location().child("never").child(index);
        let never = never(options, catalogue, &at, findings);
        rules.never.push(Written::new(never, at));
    }
    for (index, options) in section.flows.iter().enumerate() {
        let at = section.location().child("flows").child(index);
        rules.flows.push(Written::new(options.resolve(catalogue, &at, findings), at));
    }
    for (index, options) in section.budgets.iter().enumerate() {
        let at = section.location().child("budgets").child(index);
        rules.budgets.push(Written::new(options.resolve(catalogue, &at, findings), at));
    }
    rules
}

fn with_roles(
    options: &GrantOptions,
    roles: &BTreeMap<String, Vec<Permission>>,
    at: &Location,
    findings: &mut Findings,
) -> Grant {
    let mut grant = options.holders();
    for (index, role) in options.roles.iter().enumerate() {
        match roles.get(role) {
            Some(permissions) => grant = grant.role(role, permissions.iter().cloned()),
            None => findings.fault(HostStartupError::invalid_configuration(
                Diagnostic::new(format!("a grant names the role `{role}`, which is not defined"))
                    .at(at.child(index))
                    .suggest(role, roles.keys().map(String::as_str))
                    .help("roles are defined under `[permissions.roles]`"),
            )),
        }
    }
    grant
}

fn with_approval(
    grant: Grant,
    options: &GrantOptions,
    catalogue: &PermissionCatalogue,
    at: &Location,
    findings: &mut Findings,
) -> Grant {
    match approval("a grant", (&options.approved_by, options.confirm), catalogue, at, findings) {
        Some(Approval::By(permission)) => grant.approved_by(permission),
        Some(_) => grant.confirm(),
        // It gives nothing, so that `check` never takes it for one that needs no approval.
        None if options.approved_by.is_some() => options.holders(),
        None => grant,
    }
}

fn never(
    options: &NeverOptions,
    catalogue: &PermissionCatalogue,
    at: &Location,
    findings: &mut Findings,
) -> Never {
    let mut never = Never::new(&options.name);
    for tool in &options.tools {
        never = never.tool(tool);
    }
    for resource in &options.resources {
        never = never.resource(resource);
    }
    for prompt in &options.prompts {
        never = never.prompt(prompt);
    }
    for permission in declared(
        &options.permissions,
        catalogue,
        "a `never` rule",
        &at.child("permissions"),
        findings,
    ) {
        never = never.permission(permission);
    }
    for (parameter, condition) in &options.conditions {
        never = never.when(parameter, condition.clone());
    }
    for exception in &options.except {
        never = never.except(exception.callers());
    }
    if options.unless_approved {
        never = never.unless_approved();
    }
    if options.overrides_grants { never.overriding_grants() } else { never }
}

fn check_holders(
    options: &GrantOptions,
    at: &Location,
    issuers: Option<&[String]>,
    findings: &mut Findings,
) {
    let GrantOptions { issuer, subject, group, scope, everyone, .. } = options;
    let one_caller = [Principal::LOCAL, Principal::ANONYMOUS].contains(&issuer.as_str());
    if !one_caller
        && !everyone
        && [subject, group, scope].iter().all(|condition| condition.is_none())
    {
        findings.fault(HostStartupError::invalid_configuration(
            Diagnostic::new(format!("the grant for issuer `{issuer}` does not say whom it is for"))
                .at(at.child("issuer").key())
                .suggest(issuer, [Principal::LOCAL, Principal::ANONYMOUS])
                .help("add `subject`, `group` or `scope`, or `everyone = true`"),
        ));
    }
    let reserved = one_caller || issuer == Principal::API_KEY;
    if let Some(known) = issuers.filter(|known| !reserved && !known.contains(issuer)) {
        findings.report(Finding::warning(
            "unknown_issuer",
            Diagnostic::new(format!(
                "no caller can come from issuer `{issuer}`, so this grant does nothing"
            ))
            .at(at.child("issuer"))
            .suggest(issuer, known.iter().map(String::as_str).chain([Principal::API_KEY]))
            .help("configure the issuer, or remove the grant"),
        ));
    }
}
