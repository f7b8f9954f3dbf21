//! From an operation to the parameters of a tool.

use platform_hosting::SecretMarkers;

use super::{Operation, Projection, body, parameter};
use crate::parameters::Place;

impl<'d> Operation<'d> {
    /// `supplied` says whether the API's own `headers` or `query` set a parameter. The error says
    /// why the operation cannot be sent.
    pub(crate) fn project(
        &self,
        markers: &SecretMarkers,
        supplied: impl Fn(Place, &str) -> bool,
    ) -> Result<Projection<'d>, String> {
        let mut projection = Projection::new(self, markers)?;
        let declared = self.declared()?;
        parameter::project(self, &declared, &supplied, &mut projection)?;
        body::project(self, &declared, &mut projection)?;
        Ok(projection)
    }
}
