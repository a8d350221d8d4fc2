//! The form of the daemons' logs. A daemon hands it on to those that it starts.

use std::io::{self, Write};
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
    let lines = lines.with_max_level(level);
    match format {
        Format::Text => lines.with_writer(writer).finish().with(filter).into(),
        Format::Json => {
            lines.with_writer(Inert(writer)).json().flatten_event(true).finish().with(filter).into()
        }
    }
}

/// For whole lines of JSON, which people read in terminals too.
struct Inert<W>(W);

impl<'a, M: MakeWriter<'a>> MakeWriter<'a> for Inert<M> {
    type Writer = Inert<M::Writer>;

    fn make_writer(&'a self) -> Self::Writer {
        Inert(self.0.make_writer())
    }
}

impl<W: Write> Write for Inert<W> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = duly_lab::inert_json(String::from_utf8_lossy(line).into_owned());
        self.0.write_all(text.as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
