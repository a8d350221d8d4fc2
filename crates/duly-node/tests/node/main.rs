//! Real agents, supervisors and scripts under a mock controller.

mod controller;
mod harness;
mod roles;
mod tasks;

mod interactive;
mod owners;
mod preemption;
mod recovery;
mod starting;
mod steps;
mod stopping;
