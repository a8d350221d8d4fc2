use std::fmt::Display;

/// Why a command gives up, in Slurm's words and in Duly's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub status: u8,
    /// What Slurm writes to standard error, without line ends.
    pub lines: Vec<String>,
    /// The cause and what to do about it, for lines that start with `duly: `.
    pub causes: Vec<String>,
}

impl Failure {
    pub fn new(status: u8, line: impl Into<String>) -> Self {
        Self { status, lines: vec![line.into()], causes: Vec::new() }
    }

    /// The usual `COMMAND: error: TEXT`.
    pub fn error(status: u8, command: &str, text: impl Display) -> Self {
        Self::new(status, format!("{command}: error: {text}"))
    }

    /// `names` is the value of `--clusters`, and `own` is the only cluster that there is.
    pub fn unknown_cluster(command: &str, unknown: &str, names: &str, own: &str) -> Self {
        Self::error(1, command, format!("No cluster '{unknown}' known by database."))
            .then(format!(
                "{command}: error: '{names}' can't be reached now, or it is an invalid entry for \
                 --cluster.  Use 'sacctmgr list clusters' to see available clusters."
            ))
            .because(format!("the only cluster here is {own}"))
    }

    pub fn then(mut self, line: impl Into<String>) -> Self {
        self.lines.push(line.into());
        self
    }

    pub fn because(mut self, cause: impl Display) -> Self {
        self.causes.push(cause.to_string());
        self
    }
}
