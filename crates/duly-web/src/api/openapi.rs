//! `/openapi.json`, made from the table of routes and the documents' own schemas.

use std::sync::LazyLock;

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::PREFIX;
use super::params::{JOB, Param, Place};
use super::route::Route;
use super::routes::ROUTES;
use crate::problem::{Code, Problem};
use crate::server::JSON;

const ABOUT: &str = "Jobs, promises, nodes and policy of a Duly cluster. A caller has the rights \
    that they have on the command line. Times are in UTC. Documents may gain fields in any release.";

pub(crate) fn description() -> &'static str {
    static TEXT: LazyLock<String> = LazyLock::new(|| describe().to_string());
    &TEXT
}

fn describe() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let mut generator =
        settings.with(|it| it.definitions_path = "/components/schemas".into()).into_generator();
    let mut paths = json!({});
    for route in ROUTES.iter() {
        paths[format!("{PREFIX}{}", route.path)][route.method.as_str().to_lowercase()] =
            operation(route, &mut generator);
    }
    let error = json!({JSON: {"schema": generator.subschema_for::<Problem>()}});
    let failure = |code: Code| {
        (format!("{code:?}"), json!({"description": code.meaning().1, "content": error}))
    };
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Duly", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "description": "From `duly token`."},
            },
            "responses": Map::from_iter(Code::ALL.map(failure)),
            "schemas": generator.take_definitions(true),
        },
    })
}

fn operation(route: &Route, generator: &mut SchemaGenerator) -> Value {
    let mut success = json!({"description": "Success.", "content": (route.content)(generator)});
    if route.name == "submit_job" {
        success["links"] = links_from_a_job();
    }
    let mut responses = json!({route.status.as_str(): success});
    for code in Code::ALL {
        let is_of_body = matches!(code, Code::TooSlow | Code::TooLarge | Code::WrongType);
        if code != Code::WrongMethod && (route.body.is_some() || !is_of_body) {
            responses[code.meaning().0.as_str()] =
                json!({"$ref": format!("#/components/responses/{code:?}")});
        }
    }
    let mut operation = json!({
        "operationId": route.name,
        "summary": route.summary,
        "parameters": Vec::from_iter(route.params.iter().map(parameter)),
        "responses": responses,
    });
    if route.needs_full_token {
        operation["description"] = "A read-only token will not do.".into();
    }
    if let Some(body) = route.body {
        let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
        let schema = body(&mut settings.into_generator());
        operation["requestBody"] = json!({"required": true, "content": {JSON: {"schema": schema}}});
    }
    operation
}

fn parameter(param: &Param) -> Value {
    let place = match param.place {
        Place::Path => "path",
        Place::Query => "query",
        Place::Header => "header",
    };
    let mut schema = param.kind.schema();
    if param.name == JOB.name {
        schema["examples"] = json!(["2", "2_3"]);
    }
    json!({
        "name": param.name,
        "in": place,
        "required": param.place == Place::Path,
        "description": param.about,
        "schema": schema,
    })
}

fn links_from_a_job() -> Value {
    let about_a_job = ROUTES.iter().filter(|route| route.path.starts_with("/jobs/{job}"));
    let link = |name| json!({"operationId": name, "parameters": {JOB.name: "$response.body#/job"}});
    Map::from_iter(about_a_job.map(|route| (route.name.to_owned(), link(route.name)))).into()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_route_is_named_once_and_declares_the_parameters_of_its_path() {
        let names: BTreeSet<_> = ROUTES.iter().map(|route| route.name).collect();
        assert!(names.len() == ROUTES.len() && !names.contains(""));
        for route in ROUTES.iter() {
            let in_path =
                route.path.split('/').filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
            let declared =
                route.params.iter().filter(|it| it.place == Place::Path).map(|it| it.name);
            assert_eq!(Vec::from_iter(in_path), Vec::from_iter(declared), "{}", route.name);
        }
    }

    #[test]
    fn every_reference_leads_somewhere() {
        let document = describe();
        let references = description().split("\"$ref\":\"#").skip(1);
        let targets: BTreeSet<_> = references.filter_map(|it| it.split('"').next()).collect();
        assert!(targets.contains("/components/schemas/Card"));
        targets.iter().for_each(|it| assert!(document.pointer(it).is_some(), "{it}"));
    }

    #[test]
    fn the_manual_lists_every_route() {
        let manual = include_str!("../../../../docs/api.md");
        for Route { method, path, .. } in ROUTES.iter() {
            assert!(manual.contains(&format!("`{method} {path}`")), "{method} {path}");
        }
    }
}
