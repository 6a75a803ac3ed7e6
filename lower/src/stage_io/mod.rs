//! A stage's inputs and outputs: built-ins as system values, the rest by location, and linking two stages.

mod by_location;
mod derive;
mod link;
mod ports;
mod system_values;

pub use by_location::lower_stage_io;
pub use link::link_stages;
pub use system_values::lower_system_values;
