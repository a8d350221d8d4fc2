//! Duly in virtual time: workloads and replay (internal).
