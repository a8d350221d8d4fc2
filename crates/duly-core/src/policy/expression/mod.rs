//! CEL, where a setting is not enough. An expression has no loops and few parts, so its cost is
//! bounded by its form.

mod probe;
mod typing;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use cel::{Context, Env, ExecutionError, IdedExpr};

use super::profile::{Datum, Field, Kind, Profile};
use super::value::spelling::*;

pub const MOST_EXPRESSION_BYTES: usize = 1000;
/// The parser takes much of a thread's stack for each bracket that is open.
const MOST_BRACKETS: usize = 6;
const MOST_DEPTH: u16 = 24;
const MOST_CAUSE_CHARS: usize = 200;
/// The most points that one rule gives or takes.
const MOST_POINTS: i64 = 10_000_000;

/// It has none of CEL's macros, which are its loops.
static LANGUAGE: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(Env::default().with_optional_support(false).with_stdlib()));

#[derive(Clone, Debug)]
pub(super) struct Expression {
    source: String,
    tree: IdedExpr,
    fields: BTreeSet<Field>,
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for Expression {}

impl Expression {
    fn parse(source: &str, wanted: Kind) -> Result<Self, String> {
        if source.len() > MOST_EXPRESSION_BYTES {
            return Err(format!("an expression may have at most {MOST_EXPRESSION_BYTES} bytes"));
        }
        if deepest_bracket(source) > MOST_BRACKETS {
            return Err(format!("an expression may have brackets {MOST_BRACKETS} deep at most"));
        }
        let parser = LANGUAGE.parser().max_recursion_depth(MOST_DEPTH);
        let tree = parser.parse(source).map_err(|all| syntax_words(all.errors.first()))?;
        let mut fields = BTreeSet::new();
        match typing::kind_of(&tree, &mut fields)? {
            kind if kind == wanted => Ok(Self { source: source.to_owned(), tree, fields }),
            kind => Err(format!(
                "the expression gives {}, and must give {}",
                kind.name(),
                wanted.name()
            )),
        }
    }

    fn evaluate(&self, job: &Profile) -> Result<cel::Value, String> {
        let value = |field: &Field| match job.get(*field) {
            Datum::Bool(it) => cel::Value::Bool(*it),
            Datum::Int(it) => cel::Value::Int(*it),
            Datum::Text(it) => cel::Value::from(&**it),
            Datum::Texts(all) => all.iter().map(|it| &**it).collect::<Vec<_>>().into(),
        };
        // No expression can see the map's order: it can only select from it.
        let job: HashMap<_, _> = self.fields.iter().map(|it| (it.name(), value(it))).collect();
        let mut context = Context::with_env(Arc::clone(&LANGUAGE));
        context.add_variable_from_value("job", job);
        context.resolve(&self.tree).map_err(|cause| match cause {
            ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
                "it divides by zero".to_owned()
            }
            ExecutionError::Overflow(..) => "a number in it grows too large".to_owned(),
            ExecutionError::IndexOutOfBounds(_) => "it indexes past the end of a list".to_owned(),
            other => brief(&other.to_string()),
        })
    }

    pub fn reads_size(&self) -> bool {
        Field::OF_SIZE.iter().any(|it| self.fields.contains(it))
    }

    /// Why it fails, if it reads nothing of the job and so fails on all.
    pub fn certain_failure(&self) -> Option<String> {
        self.fields.is_empty().then(|| self.evaluate(&Profile::blank()).err())?
    }
}

fn deepest_bracket(source: &str) -> usize {
    let (mut depth, mut deepest, mut quote, mut characters) = (0_usize, 0, None, source.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => _ = characters.next(),
            (Some(open), _) if open == character => quote = None,
            (None, '"' | '\'') => quote = Some(character),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

fn syntax_words(error: Option<&cel::ParseError>) -> String {
    let (column, cause) = error.map_or((1, ""), |it| (it.pos.1, &it.msg));
    if cause.contains("Recursion limit") {
        return format!("an expression may have {MOST_DEPTH} operators in a row at most");
    }
    // The rest lists every token of the grammar.
    let cause = cause.split(" expecting {").next().unwrap_or_default();
    let cause = brief(cause.trim_start_matches("Syntax error: ")).replace("'<EOF>'", "at its end");
    format!("the expression is wrong at its column {column}: {cause}")
}

fn brief(cause: &str) -> String {
    cause.chars().take(MOST_CAUSE_CHARS).collect()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Condition(pub Expression);

impl Condition {
    fn read(value: &Value) -> Result<Self, String> {
        let source = value.as_str().ok_or("expected an expression in quotes")?;
        Expression::parse(source, Kind::Bool).map(Self)
    }

    pub fn holds(&self, job: &Profile) -> Result<bool, String> {
        Ok(matches!(self.0.evaluate(job)?, cel::Value::Bool(true)))
    }
}

spelled!(Condition, { "title": "expression", "type": "string", "maxLength": MOST_EXPRESSION_BYTES });

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Points {
    Fixed(i32),
    Worked(Expression),
}

impl Points {
    fn read(value: &Value) -> Result<Self, String> {
        match value {
            Value::Integer(points) => within_bounds(*points).map(Self::Fixed),
            Value::String(source) => Expression::parse(source, Kind::Int).map(Self::Worked),
            _ => Err("expected a whole number, or an expression in quotes".to_owned()),
        }
    }

    pub fn of(&self, job: &Profile) -> Result<i32, String> {
        match self {
            Self::Fixed(points) => Ok(*points),
            Self::Worked(expression) => match expression.evaluate(job)? {
                cel::Value::Int(points) => within_bounds(points),
                _ => Err("it gave no whole number".to_owned()),
            },
        }
    }
}

spelled!(Points, { "title": "number or expression", "type": ["integer", "string"] });

fn within_bounds(points: i64) -> Result<i32, String> {
    match (-MOST_POINTS..=MOST_POINTS).contains(&points) {
        true => Ok(points as i32),
        false => Err(format!(
            "{points} points are more than the {MOST_POINTS} that a rule may give or take"
        )),
    }
}
