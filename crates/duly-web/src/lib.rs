//! Duly over HTTP: the dashboard, the API and the metrics, for a live cluster or a saved run.
//! Internal: its interface may change in any release.
