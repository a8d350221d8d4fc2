//! What a route gives when it succeeds. Its type is all that the description needs.

use std::marker::PhantomData;

use axum::http::StatusCode;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use crate::server::{JSON, Response, respond, respond_in_json};

pub(super) trait Answer {
    const STATUS: StatusCode = StatusCode::OK;

    /// OpenAPI's `content`: a schema for each media type.
    fn content(generator: &mut SchemaGenerator) -> Value;

    fn into_response(self) -> Response;
}

pub(super) struct Json<T>(Vec<u8>, PhantomData<fn() -> T>);

pub(super) struct Created<T>(pub Json<T>);

/// A report with one page of its list.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub(super) struct Page<T> {
    #[serde(flatten)]
    pub report: T,
    /// The cursor of the next page. The last has none.
    pub next: Option<String>,
}

/// It need not be text throughout, and is given byte for byte.
pub(super) struct Script(pub Vec<u8>);

impl<T> Json<T> {
    pub fn of(document: &T) -> Self
    where
        T: Serialize,
    {
        Self::already_written(serde_json::to_vec(document).unwrap_or_default())
    }

    pub fn already_written(json: Vec<u8>) -> Self {
        Self(json, PhantomData)
    }
}

impl<T: JsonSchema> Answer for Json<T> {
    fn content(generator: &mut SchemaGenerator) -> Value {
        json!({JSON: {"schema": generator.subschema_for::<T>()}})
    }

    fn into_response(self) -> Response {
        respond_in_json(Self::STATUS, self.0)
    }
}

impl<T: JsonSchema> Answer for Created<T> {
    const STATUS: StatusCode = StatusCode::CREATED;

    fn content(generator: &mut SchemaGenerator) -> Value {
        Json::<T>::content(generator)
    }

    fn into_response(self) -> Response {
        respond_in_json(Self::STATUS, self.0.0)
    }
}

impl Answer for Script {
    fn content(_: &mut SchemaGenerator) -> Value {
        json!({"text/plain": {"schema": {"type": "string"}}})
    }

    fn into_response(self) -> Response {
        respond(Self::STATUS, "text/plain; charset=utf-8", self.0)
    }
}
