//! The dashboard's pages, of days that are played in virtual time.

mod day;
mod economy;
mod lists;
mod plan;
mod privacy;
mod reports;
