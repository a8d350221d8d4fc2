//! Completions and manual pages, made from the tables that the commands are parsed by.

#[cfg(test)]
mod compatibility;

use std::fs;
use std::path::PathBuf;

use clap::{Arg, ArgAction, Command, CommandFactory, ValueHint};
use clap_complete::Shell;
use clap_mangen::Man;
use duly_slurm::options::{Argument, Manual, Opt, Standing};

use crate::cli::Cli;
use crate::error::{Error, OnFile, Result};
use crate::terminal::{print, say};

const SOURCE: &str = concat!("Duly ", env!("CARGO_PKG_VERSION"));

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that will read them
    #[arg(value_parser = ["bash", "zsh", "fish"])]
    shell: String,
    /// Only for this command, as for a file that a shell loads on demand [default: all]
    command: Option<String>,
}

#[derive(clap::Args)]
pub struct Pages {
    /// Where the pages go, such as /usr/local/share/man/man1; it is made if it is missing
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace pages of the same names that are not Duly's
    #[arg(long)]
    force: bool,
}

/// One for each of Slurm's commands, in order of name.
fn manuals() -> Vec<Manual> {
    use duly_slurm::{report, sbatch, scancel, srun};
    let mut manuals = report::manuals();
    manuals.extend([sbatch::SBATCH.manual(), scancel::SCANCEL.manual()]);
    manuals.extend([srun::SRUN.manual(), srun::SALLOC.manual(), srun::SBCAST.manual()]);
    manuals.sort_by_key(|manual| manual.command);
    manuals
}

pub fn completions(Completions { shell, command }: Completions) -> Result<()> {
    let shell: Shell = shell.parse().map_err(Error::new)?;
    let is_offered = |row: &Opt<()>| row.standing != Standing::Refused;
    let slurm: Vec<_> = manuals().iter().map(|manual| describe(manual, is_offered)).collect();
    let mut commands = vec![Cli::command().subcommands(slurm.clone())];
    commands.extend(slurm);
    let names: Vec<_> = commands.iter().map(|it| it.get_name().to_owned()).collect();
    if let Some(unknown) = command.as_ref().filter(|name| !names.contains(name)) {
        return Err(Error::new(format!("there is no command {unknown:?}"))
            .hint(format!("the commands are {}", names.join(", "))));
    }
    let mut script = Vec::new();
    for (name, mut each) in names.into_iter().zip(commands) {
        if command.as_ref().is_none_or(|only| *only == name) {
            clap_complete::generate(shell, &mut each, name, &mut script);
        }
    }
    print(&String::from_utf8_lossy(&script))
}

pub fn pages(Pages { out, force }: Pages) -> Result<()> {
    let mut duly = Cli::command().disable_help_subcommand(true);
    duly.build();
    let mut commands = vec![duly];
    commands.extend(manuals().iter().map(|manual| describe(manual, |_| true)));
    let mut pages = Vec::new();
    while let Some(command) = commands.pop() {
        commands.extend(command.get_subcommands().filter(|it| !it.is_hide_set()).cloned());
        let (man, mut text) = (Man::new(command).source(SOURCE).manual("Duly"), Vec::new());
        man.render(&mut text)?;
        let text: String = String::from_utf8_lossy(&text).lines().map(breakable).collect();
        pages.push((out.join(man.get_filename()), text));
    }
    let is_foreign = |path: &PathBuf| {
        let is_own =
            |text: String| text.lines().any(|it| it.starts_with(".TH") && it.contains("\"Duly "));
        path.symlink_metadata()
            .is_ok_and(|it| !it.is_file() || !fs::read_to_string(path).is_ok_and(is_own))
    };
    if let Some((path, _)) = pages.iter().find(|(path, _)| !force && is_foreign(path)) {
        return Err(Error::new(format!(
            "nothing was written, as {} is not Duly's",
            path.display()
        ))
        .hint("name another directory, or replace it with --force"));
    }
    fs::create_dir_all(&out).cannot("create", &out)?;
    for (path, text) in &pages {
        // So that a link is replaced, and not what it leads to.
        _ = fs::remove_file(path);
        fs::write(path, text).cannot("write", path)?;
    }
    say(format!("Wrote {} pages to {}.", pages.len(), out.display()));
    Ok(())
}

/// Lets a list that is too long for one line of a page break at its commas.
fn breakable(line: &str) -> String {
    match line.split(' ').any(|word| word.len() > 60 && word.contains(',')) {
        true => format!(".na\n{}\n.ad\n", line.replace(',', ",\\:")),
        false => format!("{line}\n"),
    }
}

/// It describes the command, and never parses for it.
fn describe(manual: &Manual, is_shown: impl Fn(&Opt<()>) -> bool) -> Command {
    let mut lines = manual.summary.lines();
    let mut command = Command::new(manual.command)
        .about(
            lines
                .next()
                .unwrap_or_default()
                .split(". ")
                .next()
                .unwrap_or_default()
                .trim_end_matches('.'),
        )
        .long_about(manual.summary.lines().map(str::trim).collect::<Vec<_>>().join("\n\n"))
        .override_usage(
            format!("{} [OPTION...] {}", manual.command, manual.operands).trim_end().to_owned(),
        )
        .disable_help_flag(true)
        .args(manual.rows.iter().filter(|row| is_shown(row)).map(option));
    if !manual.operands.is_empty() {
        let operands = Arg::new("operands").value_name("OPERAND").help(manual.operands);
        command = command.arg(operands.num_args(0..).value_hint(ValueHint::AnyPath));
    }
    command
}

fn option(row: &Opt<()>) -> Arg {
    let id: &'static str = if row.long.is_empty() { row.name().leak() } else { row.long };
    let (heading, lead) = match row.standing {
        Standing::Implemented(()) | Standing::Builtin(_) => (None, ""),
        Standing::Ignored => (Some("Accepted and ignored"), "ignored: "),
        Standing::Refused => (Some("Refused"), ""),
    };
    let variable = row.variable.map(|name| format!(" (or set {name})")).unwrap_or_default();
    let arg = Arg::new(id)
        .long((!row.long.is_empty()).then_some(row.long))
        .short(row.short)
        .visible_aliases(row.aliases)
        .help(format!("{lead}{}", row.help))
        .long_help(format!("{}{variable}", row.help))
        .help_heading(heading);
    let with_value = |arg: Arg, placeholder| {
        let hint = match placeholder {
            "DIR" => ValueHint::DirPath,
            "FILE" | "PATH" | "PATTERN" | "PROGRAM" => ValueHint::FilePath,
            "USER" | "USERS" => ValueHint::Username,
            _ => ValueHint::Other,
        };
        arg.value_name(placeholder).value_hint(hint)
    };
    match row.argument {
        Argument::None => arg.action(ArgAction::SetTrue),
        Argument::Required(placeholder) => with_value(arg, placeholder),
        Argument::Optional(placeholder) => {
            with_value(arg, placeholder).num_args(0..=1).require_equals(true)
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_command_has_a_manual() {
        let mut commands: Vec<_> = crate::slurm::COMMANDS.iter().map(|(name, _)| *name).collect();
        commands.sort_unstable();
        let described: Vec<_> = super::manuals().iter().map(|manual| manual.command).collect();
        assert_eq!(described, commands, "add the command's table to manuals()");
    }
}
