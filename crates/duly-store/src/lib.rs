//! Duly's journal, snapshots and job history (internal).
