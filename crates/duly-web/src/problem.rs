//! How a request fails.

use axum::http::header::{ALLOW, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use duly_core::{Refusal, RefusalKind};
use duly_lab::InquiryError;
use duly_store::StoreError;
use duly_wire::Fault;
use schemars::JsonSchema;
use serde::Serialize;

use crate::server::{Response, respond_in_json};

/// A message may repeat what was sent.
const MAX_MESSAGE_CHARS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ErrorCode")]
pub(crate) enum Code {
    Malformed,
    Unauthenticated,
    Denied,
    NotFound,
    WrongMethod,
    TooSlow,
    Refused,
    Pruned,
    TooLarge,
    WrongType,
    TooMany,
    Unavailable,
}

/// The body of every answer that is no success.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Error")]
pub(crate) struct Problem {
    #[serde(rename = "error")]
    pub code: Code,
    /// The cause, for a person.
    pub message: String,
    #[serde(skip)]
    allowed: Option<String>,
}

impl Code {
    pub const ALL: [Self; 12] = [
        Self::Malformed,
        Self::Unauthenticated,
        Self::Denied,
        Self::NotFound,
        Self::WrongMethod,
        Self::TooSlow,
        Self::Refused,
        Self::Pruned,
        Self::TooLarge,
        Self::WrongType,
        Self::TooMany,
        Self::Unavailable,
    ];

    pub fn meaning(self) -> (StatusCode, &'static str) {
        use StatusCode as Status;
        match self {
            Self::Malformed => (Status::BAD_REQUEST, "The request does not fit its description."),
            Self::Unauthenticated => (Status::UNAUTHORIZED, "There is no valid token."),
            Self::Denied => (Status::FORBIDDEN, "The caller, or this token, may not do that."),
            Self::NotFound => (Status::NOT_FOUND, "There is no such thing, or it is private."),
            Self::WrongMethod => (Status::METHOD_NOT_ALLOWED, "The path takes other methods."),
            Self::TooSlow => (Status::REQUEST_TIMEOUT, "The body did not arrive in time."),
            Self::Refused => (Status::CONFLICT, "It is well formed, and the cluster refuses it."),
            Self::Pruned => (Status::GONE, "That part of the journal was pruned."),
            Self::TooLarge => (Status::PAYLOAD_TOO_LARGE, "The body is too large."),
            Self::WrongType => (Status::UNSUPPORTED_MEDIA_TYPE, "The body is not JSON."),
            Self::TooMany => (Status::TOO_MANY_REQUESTS, "The caller has too many connections."),
            Self::Unavailable => (Status::SERVICE_UNAVAILABLE, "It cannot be done now. Try again."),
        }
    }

    pub fn because(self, cause: impl ToString) -> Problem {
        let message = cause.to_string().chars().take(MAX_MESSAGE_CHARS).collect();
        Problem { code: self, message, allowed: None }
    }
}

impl Problem {
    /// `allowed` is as in `GET, POST`.
    pub fn wrong_method(allowed: &str) -> Self {
        let problem = Code::WrongMethod.because(format!("this path takes {allowed}"));
        Self { allowed: Some(allowed.to_owned()), ..problem }
    }

    pub fn into_response(self) -> Response {
        let body = serde_json::to_vec(&self).unwrap_or_default();
        let mut response = respond_in_json(self.code.meaning().0, body);
        let header = match self.code {
            Code::Unauthenticated => Some((WWW_AUTHENTICATE, "Bearer")),
            Code::TooMany | Code::Unavailable => Some((RETRY_AFTER, "1")),
            _ => self.allowed.as_deref().map(|allowed| (ALLOW, allowed)),
        };
        if let Some((name, value)) = header
            && let Ok(value) = HeaderValue::from_str(value)
        {
            response.headers_mut().insert(name, value);
        }
        response
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        let code = match fault {
            Fault::Denied(_) => Code::Denied,
            Fault::NotFound(_) => Code::NotFound,
            Fault::Invalid(_) => Code::Refused,
            Fault::Storage(_) | Fault::DatabaseAway(_) | Fault::Unavailable(_) => Code::Unavailable,
        };
        code.because(fault)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        let is_pruned = matches!(error, StoreError::Pruned(_));
        if is_pruned { Code::Pruned.because(error) } else { Code::Unavailable.because(error) }
    }
}

impl From<InquiryError> for Problem {
    fn from(error: InquiryError) -> Self {
        match error {
            InquiryError::Denied(cause) => Code::Denied.because(cause),
            InquiryError::NotFound(cause) => Code::NotFound.because(cause),
            InquiryError::Invalid(cause) => Code::Refused.because(cause),
            InquiryError::Store(error) => error.into(),
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let is_denied = refusal.kind == RefusalKind::NotPermitted;
        if is_denied { Code::Denied.because(refusal) } else { Code::Refused.because(refusal) }
    }
}
