mod calls;
mod faults;
mod link;
mod messages;
mod mock;
mod random;
mod socket;
mod spool;
