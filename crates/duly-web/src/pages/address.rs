//! A page's address. All that a reader has chosen is in it, so it can be shared.

use std::str::FromStr;

use duly_lab::InquiryError;
use maud::{Markup, Render, html};

/// Of one value. A host list is the longest that makes sense.
const MOST_BYTES: usize = 2048;
const MOST_PAIRS: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Address {
    pub path: String,
    pairs: Vec<(String, String)>,
}

impl Address {
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), pairs: Vec::new() }
    }

    /// An empty value, as a form sends for a blank field, counts as none.
    pub fn read(path: &str, query: &str) -> Result<Self, InquiryError> {
        let mut address = Self::new(path);
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            if key.len().max(value.len()) > MOST_BYTES || address.pairs.len() == MOST_PAIRS {
                return Err(InquiryError::Invalid(format!(
                    "an address may have {MOST_PAIRS} parts after its ?, of {MOST_BYTES} bytes each"
                )));
            }
            address = address.with(&key, value.trim());
        }
        Ok(address)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|it| it.0 == key).map(|it| &*it.1)
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>, InquiryError> {
        let bad = |text| {
            InquiryError::Invalid(format!("{key} is {text:?}, which is not a number that fits"))
        };
        self.get(key).map(|text| text.parse().map_err(|_| bad(text))).transpose()
    }

    /// The value beside the word that `key` has.
    pub fn choice<T: Copy>(
        &self,
        key: &str,
        choices: &[(&str, &str, T)],
    ) -> Result<Option<T>, InquiryError> {
        let Some(word) = self.get(key) else { return Ok(None) };
        let chosen = choices.iter().find(|it| it.0 == word).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|it| it.0).collect();
            InquiryError::Invalid(format!(
                "{key} is {word:?}, and must be one of {}",
                words.join(", ")
            ))
        })?;
        Ok(Some(chosen.2))
    }

    pub fn with(&self, key: &str, value: impl ToString) -> Self {
        let (mut changed, value) = (self.without(key), value.to_string());
        changed.pairs.extend((!value.is_empty()).then(|| (key.to_owned(), value)));
        changed
    }

    pub fn without(&self, key: &str) -> Self {
        let pairs = self.pairs.iter().filter(|it| it.0 != key).cloned().collect();
        Self { path: self.path.clone(), pairs }
    }

    /// The same choices, on another page.
    pub fn at(&self, path: &str) -> Self {
        Self { path: path.to_owned(), pairs: self.pairs.clone() }
    }

    /// For a form that is to keep all but these.
    pub fn hidden_fields(&self, but: &[&str]) -> Markup {
        html! {
            @for (key, value) in self.pairs.iter().filter(|it| !but.contains(&&*it.0)) {
                input type="hidden" name=(key) value=(value);
            }
        }
    }

    pub fn spell(&self) -> String {
        if self.pairs.is_empty() {
            return self.path.clone();
        }
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.pairs).finish();
        format!("{}?{query}", self.path)
    }
}

impl Render for Address {
    fn render_to(&self, out: &mut String) {
        self.spell().render_to(out);
    }
}
