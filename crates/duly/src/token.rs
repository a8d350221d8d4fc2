//! `duly token`: what the dashboard and the HTTP API know a caller by.

use duly_core::Span;
use duly_lab::public_json;
use duly_slurm::report::harmless;
use duly_web::{Secret, TokenReply, TokenRequest, TokenRow, TokenTerms, sign_in_link};
use duly_wire::{Client, Layout};
use jiff::tz::TimeZone;
use serde_json::json;

use crate::config::span_with_unit;
use crate::error::{Error, Result};
use crate::records::Records;
use crate::slurm::session::has_person;
use crate::terminal::{print, say};

pub const USUAL_LIFE: &str = "24h";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// How long it can be used, up to 365d
    #[arg(long, value_name = "TIME", default_value = USUAL_LIFE, value_parser = span_with_unit)]
    valid_for: Span,
    /// What it is for, to be shown in the list
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// It changes nothing, and shows no script
    #[arg(long)]
    read_only: bool,
    /// Print a link that signs a browser in to the dashboard, with a read-only token
    #[arg(long)]
    url: bool,
    /// Print it as JSON, with its id and its end
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show your tokens that are still valid
    List {
        /// Show everybody's (operators only)
        #[arg(long)]
        all: bool,
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// End tokens at once, with the streams and the browsers that use them
    Revoke {
        /// As `duly token list` shows them, or the tokens themselves
        #[arg(value_name = "ID", required_unless_present = "user")]
        ids: Vec<String>,
        /// All of this user's; another's are for operators
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
    },
}

pub fn run(layout: &Layout, arguments: Arguments) -> Result<()> {
    let Arguments { command, valid_for, name, read_only, url, json } = arguments;
    let Records::Live(mut client) = Records::open(layout)? else {
        return Err(Error::new(format!("{} holds no live cluster", layout.dir().display()))
            .hint("`duly web` serves it, and prints a token of its own"));
    };
    match command {
        None => {
            let Made { secret, link, row } = make(&mut client, name, valid_for, read_only || url)?;
            if json {
                let mut document = serde_json::to_value(&row)?;
                document["token"] = secret.into();
                if row.read_only {
                    document["url"] = link.into();
                }
                return print(&public_json(&document));
            }
            print(&format!("{}\n", if url { link } else { secret }))?;
            if has_person() {
                let until = row.expires.local(&TimeZone::system());
                say(format!("It is valid until {until}. `duly token revoke {}` ends it.", row.id));
            }
            Ok(())
        }
        Some(Command::List { all, json }) => {
            let tokens = ask(&mut client, &TokenRequest::List { of_everybody: all })?.tokens;
            print(&if json { public_json(&json!({"tokens": tokens})) } else { table(&tokens) })
        }
        Some(Command::Revoke { ids, user }) => {
            let id_of = |token: Secret| Secret::id_of(&token.digest()).to_owned();
            let ids = ids.into_iter().map(|it| Secret::parse(&it).map_or(it, id_of)).collect();
            for row in ask(&mut client, &TokenRequest::Revoke { ids, user })?.tokens {
                say(format!("Revoked token {} of {}.", row.id, row.user));
            }
            Ok(())
        }
    }
}

pub struct Made {
    secret: String,
    pub link: String,
    row: TokenRow,
}

pub fn make(
    client: &mut Client,
    name: Option<String>,
    life: Span,
    is_read_only: bool,
) -> Result<Made> {
    let terms = TokenTerms { name: name.unwrap_or_default(), valid_for_ms: life.0, is_read_only };
    let TokenReply { secret, url, mut tokens } = ask(client, &TokenRequest::Make(terms))?;
    let (Some(secret), Some(url), Some(row)) = (secret, url, tokens.pop()) else {
        return Err(Error::new("the controller's answer has no token"));
    };
    Ok(Made { link: sign_in_link(&url, &secret), secret, row })
}

fn ask(client: &mut Client, request: &TokenRequest) -> Result<TokenReply> {
    Ok(serde_json::from_slice(&client.tokens(serde_json::to_vec(request)?)?)?)
}

fn table(tokens: &[TokenRow]) -> String {
    let line = |[id, user, host, may, expires, name]: [&str; 6]| {
        let line = format!("{id:12}  {user:10}  {host:10}  {may:5}  {expires:19}  {name}");
        format!("{}\n", harmless(line.trim_end()))
    };
    let zone = TimeZone::system();
    let rows = tokens.iter().map(|it| {
        let (host, may) = (it.host.as_deref(), if it.read_only { "read" } else { "act" });
        line([&it.id, &it.user, host.unwrap_or("-"), may, &it.expires.local(&zone), &it.name])
    });
    [line(["ID", "USER", "HOST", "MAY", "EXPIRES", "NAME"])].into_iter().chain(rows).collect()
}
