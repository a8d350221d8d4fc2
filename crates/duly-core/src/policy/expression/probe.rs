//! Whether any job could meet a condition.
//!
//! Where it only compares fields with constants, the values at and beside those constants stand
//! for all others, so trying each combination of them settles it.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::{Expr, LiteralValue, operators as op};

use super::Condition;
use super::typing::is_job;
use crate::policy::profile::{Datum, Field, Kind, Profile};
use crate::policy::selector::Selector;

const MOST_TRIES: usize = 2000;

#[derive(Default)]
struct Constants {
    numbers: BTreeSet<i64>,
    texts: BTreeSet<String>,
}

impl Condition {
    /// It is false where that cannot be told.
    pub fn never_holds_with(&self, selector: &Selector) -> bool {
        let mut constants = Constants::default();
        if !self.0.fields.is_empty() && !constants.gather(&self.0.tree) {
            return false;
        }
        let choices: Vec<_> =
            self.0.fields.iter().map(|it| (*it, constants.values_of(*it, selector))).collect();
        let count = choices.iter().fold(1, |all: usize, (_, it)| all.saturating_mul(it.len()));
        let holds = |mut number: usize| {
            let mut job = Profile::blank();
            for (field, values) in &choices {
                job.set(*field, values[number % values.len()].clone());
                number /= values.len();
            }
            self.holds(&job) == Ok(true)
        };
        count <= MOST_TRIES && !(0..count).any(holds)
    }
}

impl Constants {
    /// Returns false if the tree does more than compare fields with constants.
    fn gather(&mut self, tree: &IdedExpr) -> bool {
        let Expr::Call(call) = &tree.expr else { return is_field(tree) || self.note(tree) };
        match (call.func_name.as_str(), &call.args[..]) {
            (op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT, all) => {
                all.iter().all(|it| self.gather(it))
            }
            (op::EQUALS | op::NOT_EQUALS | op::IN, [one, other]) => {
                (is_field(one) && self.note(other)) || (is_field(other) && self.note(one))
            }
            (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, [one, other]) => {
                let constant = if is_field(one) { other } else { one };
                let is_number = matches!(constant.expr, Expr::Literal(LiteralValue::Int(_)));
                is_number && (is_field(one) || is_field(other)) && self.note(constant)
            }
            _ => false,
        }
    }

    fn note(&mut self, tree: &IdedExpr) -> bool {
        match &tree.expr {
            Expr::Literal(LiteralValue::Int(number)) => {
                let number = *number.inner();
                self.numbers.extend([number.saturating_sub(1), number, number.saturating_add(1)]);
            }
            Expr::Literal(LiteralValue::String(text)) => _ = self.texts.insert(text.inner().into()),
            Expr::Literal(LiteralValue::Boolean(_)) => {}
            Expr::List(list) => return list.elements.iter().all(|it| self.note(it)),
            _ => return false,
        }
        true
    }

    fn values_of(&self, field: Field, selector: &Selector) -> Vec<Datum> {
        if let Some((_, range)) = selector.ranges().into_iter().find(|(it, _)| *it == field) {
            let numbers = self.numbers.iter().chain([range.start()]);
            return numbers.filter(|it| range.contains(it)).map(|it| Datum::Int(*it)).collect();
        }
        if field.kind() == Kind::Bool {
            let set = selector.interactive().filter(|_| field == Field::Interactive);
            return set
                .map_or(vec![false, true], |it| vec![it])
                .into_iter()
                .map(Datum::Bool)
                .collect();
        }
        let listed = selector.names().find(|(it, _)| *it == field).map(|(_, names)| names);
        let texts: Vec<&str> = match listed.filter(|it| it.exact().count() == it.0.len()) {
            Some(names) => names.exact().collect(),
            None => self.texts.iter().map(String::as_str).chain(["\0 any other"]).collect(),
        };
        texts.into_iter().map(|it| Datum::Text(it.into())).collect()
    }
}

/// Lists have too many values to try.
fn is_field(tree: &IdedExpr) -> bool {
    let Expr::Select(select) = &tree.expr else { return false };
    is_job(&select.operand)
        && Field::named(&select.field).is_some_and(|it| it.kind() != Kind::Texts)
}
