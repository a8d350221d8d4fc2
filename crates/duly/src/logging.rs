//! The form of the daemons' logs. A daemon hands it on to those that it starts.

use std::process::Command;
use std::sync::OnceLock;

use clap::ValueEnum;
use tracing::Dispatch;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::SubscriberExt;

const FORMAT_VARIABLE: &str = "DULY_LOG_FORMAT";
const LEVEL_VARIABLE: &str = "DULY_LOG_LEVEL";

static CHOSEN: OnceLock<(Format, Level)> = OnceLock::new();

// A command's own arguments, and those about logs.
#[derive(clap::Args)]
pub struct Logged<T: clap::Args> {
    #[command(flatten)]
    own: T,
    /// How the daemons write their logs
    #[arg(long, value_name = "FORMAT", env = FORMAT_VARIABLE, default_value = "text")]
    log_format: Format,
    /// The least grave events that they write
    #[arg(long, value_name = "LEVEL", env = LEVEL_VARIABLE, default_value = "info")]
    log_level: Level,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Level {
    Error,
    Warn,
    Info,
    Debug,
}

impl<T: clap::Args> Logged<T> {
    /// Makes the choice the process's.
    pub fn adopt(self) -> T {
        _ = CHOSEN.set((self.log_format, self.log_level));
        self.own
    }
}

fn chosen() -> (Format, Level) {
    CHOSEN.get().copied().unwrap_or((Format::Text, Level::Info))
}

pub fn hand_on(command: &mut Command) {
    let (format, level) = chosen();
    let values = [
        (FORMAT_VARIABLE, format.to_possible_value()),
        (LEVEL_VARIABLE, level.to_possible_value()),
    ];
    command.envs(values.iter().filter_map(|(key, value)| Some((key, value.as_ref()?.get_name()))));
}

pub fn logger(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) -> Dispatch {
    let (format, level) = chosen();
    let level = match level {
        Level::Error => LevelFilter::ERROR,
        Level::Warn => LevelFilter::WARN,
        Level::Info => LevelFilter::INFO,
        Level::Debug => LevelFilter::DEBUG,
    };
    // The libraries' own debugging would drown Duly's, and may hold what callers sent.
    let filter =
        Targets::new().with_target("duly", level).with_default(level.min(LevelFilter::INFO));
    // A log on a full disk must not end the daemon.
    let lines = tracing_subscriber::fmt().with_target(false).log_internal_errors(false);
    let lines = lines.with_max_level(level).with_writer(writer);
    match format {
        Format::Text => lines.finish().with(filter).into(),
        Format::Json => lines.json().flatten_event(true).finish().with(filter).into(),
    }
}
