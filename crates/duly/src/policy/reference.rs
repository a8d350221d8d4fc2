//! Keeps the policy reference and the schema in `docs` as the code has them.

use std::fs;

use duly_core::{Policy, job_fields};
use duly_lab::public_json;
use serde_json::Value;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs");
const MARK: &str = "<!-- The rest is generated from the code. -->\n";

/// The part of an optional value's schema that is not `null`.
fn present(schema: &Value) -> &Value {
    match schema["anyOf"].as_array().map(Vec::as_slice) {
        Some([own, none]) if none["type"] == "null" => own,
        _ => schema,
    }
}

fn is(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind
        || schema["type"].as_array().is_some_and(|all| all.contains(&kind.into()))
}

fn form(schema: &Value) -> String {
    let variants = schema["oneOf"].as_array().into_iter().flatten().chain([schema]);
    let words =
        variants.flat_map(|it| it["enum"].as_array().into_iter().flatten().chain([&it["const"]]));
    let words: Vec<_> = words.filter_map(Value::as_str).map(|it| format!("`{it}`")).collect();
    match schema["title"].as_str() {
        Some(title) => title.to_owned(),
        None if !words.is_empty() => words.join(", "),
        None if is(schema, "array") => format!("list of {}", form(&schema["items"])),
        None if is(schema, "boolean") => "true or false".to_owned(),
        None if is(schema, "integer") || is(schema, "number") => "number".to_owned(),
        None if is(schema, "string") => "text".to_owned(),
        None => "table".to_owned(),
    }
}

fn tables(path: &str, schema: &Value) -> String {
    let heading = if path.is_empty() { "At the top".to_owned() } else { format!("`{path}`") };
    let mut own = format!("\n## {heading}\n\n| key | value | meaning |\n| --- | --- | --- |\n");
    let mut inner = String::new();
    for (key, whole) in schema["properties"].as_object().unwrap() {
        let meaning =
            whole["description"].as_str().unwrap_or_else(|| panic!("{path} {key} has no comment"));
        let (value, place) = (present(whole), format!("{path}.{key}"));
        let place = place.trim_start_matches('.');
        let table = [value, &value["items"]].into_iter().find(|it| it["properties"].is_object());
        let form = match table {
            Some(table) => {
                inner += &tables(place, table);
                let what = if is(value, "array") { "tables" } else { "table" };
                format!("[{what}](#{})", place.replace('.', ""))
            }
            None => form(value),
        };
        own += &format!("| `{key}` | {form} | {} |\n", meaning.replace('\n', " "));
    }
    own + &inner
}

#[test]
fn the_reference_and_the_schema_are_those_of_the_code() {
    let schema = serde_json::to_value(Policy::schema()).unwrap();
    let fields = job_fields()
        .map(|[name, kind, meaning]| format!("| `job.{name}` | {kind} | {meaning} |\n"));
    let generated = tables("", &schema)
        + "\n## Fields in expressions\n\n| field | type | meaning |\n| --- | --- | --- |\n"
        + &fields.collect::<String>();
    let page = fs::read_to_string(format!("{DOCS}/policy-reference.md")).unwrap();
    let (prose, _) = page.split_once(MARK).expect("the page has lost its mark");
    let wanted = [
        ("policy-reference.md", [prose, MARK, &generated].concat()),
        ("policy.schema.json", public_json(&schema)),
    ];
    for (name, text) in wanted {
        let path = format!("{DOCS}/{name}");
        if std::env::var_os("UPDATE_EXPECTED").is_some() {
            fs::write(&path, &text).unwrap();
        }
        let command = "UPDATE_EXPECTED=1 cargo test -p duly --bin duly reference";
        assert!(fs::read_to_string(&path).unwrap() == text, "{path} is stale; run: {command}");
    }
}
