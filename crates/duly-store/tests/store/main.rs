//! The store, through its public interface, its files and a real PostgreSQL server.

/// Makes a test on each engine of each function, which takes the engine.
macro_rules! on_both_engines {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn sqlite() {
                super::$name(crate::fixture::Engine::Sqlite);
            }

            #[test]
            fn postgres() {
                super::$name(crate::fixture::Engine::Postgres);
            }
        }
    )*};
}

mod backups;
mod connecting;
mod damage;
mod failover;
mod fixture;
mod full_disk;
mod history;
mod journal;
mod mentions;
mod opening;
#[path = "../support/postgres.rs"]
mod postgres;
mod pruning;
mod sample;
mod sample_anomaly;
mod sample_fairness;
mod sample_history;
mod sample_promises;
mod sample_rules;
mod sample_settings;
mod sample_steering;
mod sample_values;
mod sample_wants;
mod snapshots;
mod telemetry;
