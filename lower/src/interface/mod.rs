//! A shader's interface: built-ins as system values, inputs and outputs by location, handles by index, and linking.

mod by_location;
mod derive;
pub(crate) mod handles;
mod link;
mod locations;
mod pack;
pub(crate) mod summary;
mod system_values;
mod varyings;

pub use by_location::lower_stage_io;
pub use link::link_stages;
pub use pack::pack_varyings;
pub use system_values::lower_system_values;
