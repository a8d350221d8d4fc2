//! Admitting a step.
