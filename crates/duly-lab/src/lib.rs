//! Duly in virtual time: traces, scenarios, cards, the ledger and the verifier. Internal: its
//! interface may change in any release.

pub mod advice;
pub mod anomaly;
mod audit;
mod card;
mod chronicle;
mod command;
pub mod cost;
mod demo;
pub mod fairness;
mod fork;
mod gauge;
mod hope;
mod inquiry;
pub mod ledger;
mod manifest;
mod pledge;
mod prose;
mod replay;
mod review;
mod save;
mod scenario;
mod simulation;
pub mod slurm;
mod steering;
mod summary;
mod swf;
mod told;
pub mod top;
mod trail;
pub mod trends;
pub mod trial;
mod usage;
mod verify;
mod why;
mod world;

pub use advice::{Advice, Avail};
pub use anomaly::{Findings, FindingsQuery};
pub use audit::{
    Audit, AuditRequest, Audited, Cause, PublicAudit, audit, audit_if_missed, audits_left_over,
    subjects_to_audit,
};
pub use card::{Card, ReservationCard, counted, find_job, job_label, rough_length};
pub use chronicle::{Chronicle, Memory, MemoryChronicle, Readings, StoredChronicle, each_finished};
pub use command::{Command, Desk, PolicyCommand, Reply, Submitter, failure};
pub use demo::demo;
pub use fairness::{Drift, Fairness, FairnessQuery};
pub use fork::Work;
pub use gauge::gauge;
pub use inquiry::{Inquiry, InquiryError, Stamp, inert_json, local_time, public_json};
pub use manifest::{Contents, Manifest};
pub use pledge::{
    Pledge, PromiseNote, READY_WITHIN, ReservationLife, Standing, Term, pledge, pledges,
    reservation_lives,
};
pub use prose::Passage;
pub use replay::{Played, Replay, Schedule, replay, trace_node};
pub use review::Review;
pub use save::Saver;
pub use scenario::{
    Finale, Line, Play, Scenario, ScenarioError, begins_with_command, is_scenario, play,
    play_with_accounts, play_with_files,
};
pub use simulation::{Recorder, SimError, Simulation};
pub use steering::{
    Log as PolicyLog, PolicyQuery, Status as PolicyStatus, VersionText, look_at_rollout, next_look,
};
pub use summary::{JobTimes, Summary, write_jobs};
pub use swf::{Trace, TraceError, TraceJob, read_swf};
pub use told::{Score, Told};
pub use trends::Trends;
pub use verify::{MAX_VIOLATIONS, Verifier, Violation};
pub use why::{Why, why};
