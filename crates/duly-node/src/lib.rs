//! Duly's node agent and job supervisor (internal).
