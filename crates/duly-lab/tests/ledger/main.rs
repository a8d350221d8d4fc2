//! The record of promises: what only nodes and stores bring about, and the reader of CSV files.
//! Scenarios show the rest.

mod chronicles;
mod day;
mod import;
mod standing;
mod trends;
