//! Checking an expression's types when its file is read, so that few can fail on a job.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, LiteralValue, operators as op};

use crate::policy::profile::{FIELDS, Field, Kind};

const FUNCTIONS: [&str; 7] =
    ["contains", "startsWith", "endsWith", "size", "int", "double", "string"];

/// Adds the fields that it reads to `fields`.
pub(super) fn kind_of(tree: &IdedExpr, fields: &mut BTreeSet<Field>) -> Result<Kind, String> {
    match &tree.expr {
        Expr::Literal(LiteralValue::Boolean(_)) => Ok(Kind::Bool),
        Expr::Literal(LiteralValue::Int(_)) => Ok(Kind::Int),
        Expr::Literal(LiteralValue::Double(_)) => Ok(Kind::Double),
        Expr::Literal(LiteralValue::String(_)) => Ok(Kind::Text),
        Expr::Select(select) if is_job(&select.operand) => {
            let field = Field::named(&select.field).ok_or_else(|| no_field(&select.field))?;
            fields.insert(field);
            Ok(field.kind())
        }
        Expr::Select(select) => {
            let kind = kind_of(&select.operand, fields)?;
            Err(format!("a value of type {} has no field {}", kind.name(), select.field))
        }
        Expr::Ident(name) if Field::named(name).is_some() => Err(format!("write job.{name}")),
        Expr::Ident(name) if name == "job" => Err("name a field of job, as in job.gpus".to_owned()),
        Expr::Ident(name) => Err(format!(
            "nothing is called {name}; a field begins with `job.`, and text is in quotes"
        )),
        Expr::List(list) => match &kinds_of(list.elements.iter(), fields)?[..] {
            all if all.iter().all(|it| *it == Kind::Text) => Ok(Kind::Texts),
            all if all.iter().all(|it| *it == Kind::Int) => Ok(Kind::Ints),
            _ => Err("a list must hold only strings, or only whole numbers".to_owned()),
        },
        Expr::Call(call) => kind_of_call(call, fields),
        _ => Err("an expression has only numbers, strings, true, false and lists".to_owned()),
    }
}

fn kinds_of<'a>(
    trees: impl Iterator<Item = &'a IdedExpr>,
    fields: &mut BTreeSet<Field>,
) -> Result<Vec<Kind>, String> {
    trees.map(|tree| kind_of(tree, fields)).collect()
}

pub(super) fn is_job(tree: &IdedExpr) -> bool {
    matches!(&tree.expr, Expr::Ident(name) if name == "job")
}

fn no_field(name: &str) -> String {
    let names = FIELDS.iter().map(|(_, name, ..)| *name);
    let nearest = names.max_by_key(|it| (strsim::jaro_winkler(name, it) * 1e6) as u32);
    format!("a job has no field {name}; the nearest is job.{}", nearest.unwrap_or_default())
}

fn kind_of_call(call: &CallExpr, fields: &mut BTreeSet<Field>) -> Result<Kind, String> {
    use Kind::{Bool, Double, Int, Ints, Text, Texts};
    let name = call.func_name.as_str();
    if name.starts_with(char::is_alphabetic) && !FUNCTIONS.contains(&name) {
        return Err(format!("there is no function {name}; there are {}", FUNCTIONS.join(", ")));
    }
    let kinds = kinds_of(call.target.as_deref().into_iter().chain(&call.args), fields)?;
    let is_method = call.target.is_some();
    Ok(match (name, &kinds[..]) {
        (op::LOGICAL_AND | op::LOGICAL_OR, [Bool, Bool]) | (op::LOGICAL_NOT, [Bool]) => Bool,
        (op::CONDITIONAL, [Bool, one, other]) if one == other => *one,
        (op::EQUALS | op::NOT_EQUALS, [one, other]) if one == other => Bool,
        (
            op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS,
            [Int | Double, Int | Double] | [Text, Text],
        ) => Bool,
        (op::ADD, [Text, Text]) => Text,
        (op::ADD | op::SUBSTRACT | op::MULTIPLY | op::DIVIDE | op::MODULO, [Int, Int]) => Int,
        (op::ADD | op::SUBSTRACT | op::MULTIPLY | op::DIVIDE, [Double, Double]) => Double,
        (op::NEGATE, [number @ (Int | Double)]) => *number,
        (op::IN, [Text, Texts] | [Int, Ints]) => Bool,
        (op::INDEX, [Texts, Int]) => Text,
        (op::INDEX, [Ints, Int]) => Int,
        ("contains" | "startsWith" | "endsWith", [Text, Text]) if is_method => Bool,
        ("size", [Text | Texts | Ints]) => Int,
        ("int", [Int | Double | Text]) if !is_method => Int,
        ("double", [Int | Double | Text]) if !is_method => Double,
        ("string", [Int | Text]) if !is_method => Text,
        _ => {
            let kinds: Vec<_> = kinds.iter().map(|it| it.name()).collect();
            let shown = name.replace(['_', '@'], "");
            return Err(format!("`{shown}` cannot take {}", kinds.join(" and ")));
        }
    })
}
