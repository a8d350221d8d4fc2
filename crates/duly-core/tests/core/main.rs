//! The core, through its public interface.

mod admission;
mod amendments;
mod arrays;
mod census;
mod components;
mod control;
mod dependencies;
mod fair_share;
mod fairness;
mod findings;
mod forecasts;
mod interruptions;
mod listing;
mod oracle;
mod packing;
mod placement;
mod policies;
mod predicted;
mod pressure;
mod random;
mod reconfiguring;
mod roles;
mod rules;
mod shortening;
mod world;
mod zones;
