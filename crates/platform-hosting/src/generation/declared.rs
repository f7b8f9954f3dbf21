//! The first step: every part declares.

use platform_config::Findings;

use super::{Member, Wiring};
use crate::{
    Config, Declare, SecretMarkers, Section,
    diagnostics::Decoder,
    grants::PermissionOptions,
    module::{ProcessRegistries, Registries},
    options::{HostOptions, HostSettings},
    web::health,
};

pub(crate) struct Declared {
    pub(super) config: Config,
    pub(super) settings: HostSettings,
    pub(super) markers: SecretMarkers,
    pub(crate) registries: Registries,
    pub(super) granted: Option<Section<PermissionOptions>>,
    pub(super) members: Vec<Member>,
    pub(super) findings: Findings,
}

impl Declared {
    /// Only the first generation has `of_process`.
    pub(crate) fn by(
        wiring: Wiring,
        config: Config,
        serves_http: bool,
        of_process: Option<&mut ProcessRegistries>,
        mut findings: Findings,
    ) -> Self {
        let markers = config.secret_markers();
        config.source().redact(&markers);
        let settings = HostSettings::read(&config, serves_http, &mut findings);
        let mut registries = Registries::default();
        registries.routes.extend(health::routes());
        let mut declare = Declare {
            config: &config,
            settings: &settings,
            markers: &markers,
            registries: &mut registries,
            of_process,
            findings: &mut findings,
            recording: None,
        };
        declare.claim("host", || Decoder::<HostOptions>::closed().schema().clone());
        let granted = declare.section::<PermissionOptions>("permissions");
        let members = wiring.into_iter().filter_map(|part| part.declare(&mut declare)).collect();
        Self { config, settings, markers, registries, granted, members, findings }
    }
}
