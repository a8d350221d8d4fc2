//! One row of the table of routes.

use std::pin::Pin;

use axum::http::{Method, StatusCode};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

use super::Call;
use super::answer::Answer;
use super::params::Param;
use crate::problem::Problem;
use crate::server::Response;

type Handling = Pin<Box<dyn Future<Output = Result<Response, Problem>> + Send>>;

pub(super) struct Route {
    pub method: Method,
    /// After the prefix, with `{name}` for a parameter.
    pub path: &'static str,
    /// OpenAPI's `operationId`.
    pub name: &'static str,
    pub summary: &'static str,
    pub params: &'static [Param],
    pub body: Option<fn(&mut SchemaGenerator) -> Schema>,
    pub needs_full_token: bool,
    pub status: StatusCode,
    pub content: fn(&mut SchemaGenerator) -> Value,
    pub handle: Box<dyn Fn(Call) -> Handling + Send + Sync>,
}

impl Route {
    pub fn new<A, F>(method: Method, path: &'static str, handle: fn(Call) -> F) -> Self
    where
        A: Answer + 'static,
        F: Future<Output = Result<A, Problem>> + Send + 'static,
    {
        Self {
            needs_full_token: method != Method::GET,
            method,
            path,
            name: "",
            summary: "",
            params: &[],
            body: None,
            status: A::STATUS,
            content: A::content,
            handle: Box::new(move |call| {
                let answer = handle(call);
                Box::pin(async move { answer.await.map(Answer::into_response) })
            }),
        }
    }

    pub fn named(self, name: &'static str, summary: &'static str) -> Self {
        Self { name, summary, ..self }
    }

    pub fn with(self, params: &'static [Param]) -> Self {
        Self { params, ..self }
    }

    pub fn with_body<T: JsonSchema>(self) -> Self {
        Self { body: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }

    pub fn with_full_token(self) -> Self {
        Self { needs_full_token: true, ..self }
    }

    pub fn has_path(&self, path: &str) -> bool {
        let fits = |(own, given): (&str, &str)| {
            own == given || (own.starts_with('{') && !given.is_empty())
        };
        self.path.split('/').count() == path.split('/').count() && self.segments(path).all(fits)
    }

    /// Its own beside those of the path.
    pub fn segments<'a>(
        &self,
        path: &'a str,
    ) -> impl Iterator<Item = (&'static str, &'a str)> + use<'a> {
        self.path.split('/').zip(path.split('/'))
    }
}
