//! What `duly token` asks of the controller, and is told.

use duly_core::Span;
use duly_lab::Stamp;
use serde::{Deserialize, Serialize};

pub const MAX_TOKEN_LIFE: Span = Span::days(365);

#[derive(Serialize, Deserialize)]
pub enum TokenRequest {
    Make(TokenTerms),
    List { of_everybody: bool },
    Revoke { ids: Vec<String>, user: Option<String> },
}

#[derive(Serialize, Deserialize)]
pub struct TokenTerms {
    pub name: String,
    pub valid_for_ms: i64,
    pub is_read_only: bool,
}

#[derive(Serialize, Deserialize)]
pub struct TokenReply {
    /// Of one that was made. It is never given again.
    pub secret: Option<String>,
    /// Where the controller serves HTTP.
    pub url: Option<String>,
    /// Those that were made, found or revoked.
    pub tokens: Vec<TokenRow>,
}

#[derive(Serialize, Deserialize)]
pub struct TokenRow {
    pub id: String,
    pub name: String,
    pub user: String,
    pub uid: u32,
    /// Where it was made, unless on a controller's machine.
    pub host: Option<String>,
    pub read_only: bool,
    pub made: Stamp,
    pub expires: Stamp,
}

pub fn sign_in_link(url: &str, token: &str) -> String {
    format!("{url}/sign-in?token={token}")
}
