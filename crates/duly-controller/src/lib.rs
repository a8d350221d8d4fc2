//! The loop around Duly's core (internal).
