//! Taking the secrets out of a manifest, and saying where they were.

use std::collections::BTreeSet;

use super::secrets::{self, Cause, Find};
use super::telling::is_secret_name;
use super::text::shell_words;
use super::{Manifest, Omission};

const MARK: &str = "[left out]";
/// A shorter secret would be met all over by chance, so it counts only as a whole word.
const SHORTEST_WITHIN_WORDS: usize = 6;
const SHORTEST_FOLLOWED: usize = 3;
/// What a secret's name is given when it has none.
const NO_SECRETS: [&str; 8] = ["true", "false", "yes", "off", "none", "null", "nil", "str"];
/// Each costs a search of the whole script.
const MOST_FOLLOWED: usize = 1000;
const SCRIPT: &str = "script";
const SUBMIT_LINE: &str = "submit line";

struct Field<'a> {
    place: String,
    text: &'a mut String,
    found: Vec<Find>,
}

impl<'a> Field<'a> {
    fn new(place: impl ToString, text: &'a mut String) -> Self {
        Self { place: place.to_string(), found: secrets::find(text), text }
    }

    /// From there to its end it is a secret, whatever it looks like.
    fn named(mut self, from: Option<usize>) -> Self {
        let range = from.map(|from| from..self.text.len()).filter(|it| !it.is_empty());
        self.found.extend(range.map(|range| (range, Cause::Named)));
        self
    }

    fn follow(&mut self, known: &BTreeSet<String>) {
        for secret in known {
            let places = self.text.match_indices(secret).map(|(at, it)| at..at + it.len());
            let places = places.filter(|it| {
                secret.len() >= SHORTEST_WITHIN_WORDS
                    || !(self.text[..it.start].ends_with(char::is_alphanumeric)
                        || self.text[it.end..].starts_with(char::is_alphanumeric))
            });
            self.found.extend(places.map(|it| (it, Cause::Repeated)));
        }
        // The cut may have fallen within a secret, whose beginning then looks like none.
        if let Some(kept) = self.text.strip_suffix("...").filter(|_| self.place == SUBMIT_LINE) {
            let last_word = kept.rfind(' ').map_or(0, |at| at + 1);
            let begins_one = |at: &usize| known.iter().any(|it| it.starts_with(&kept[*at..]));
            let begun = kept.char_indices().map(|(at, _)| at).find(begins_one);
            let end = begun.map_or(last_word, |at| at.min(last_word));
            self.found.retain(|(range, _)| range.start < end);
            self.found.iter_mut().for_each(|(range, _)| range.end = range.end.min(end));
            self.text.replace_range(end.., "...");
        }
    }

    /// Lines keep their numbers.
    fn redact(mut self, omissions: &mut Vec<Omission>) {
        self.found.sort_by_key(|(range, cause)| (range.start, *cause));
        let (mut clean, mut done, mut line) = (String::new(), 0, 1);
        let breaks = |text: &str| text.matches('\n').count();
        for (range, cause) in self.found {
            if range.start >= done {
                line += breaks(&self.text[done..range.start]);
                clean += &self.text[done..range.start];
                clean += MARK;
                done = range.start;
                let place = match &*self.place {
                    SCRIPT => format!("script line {line}"),
                    place => place.to_owned(),
                };
                omissions.push(Omission { place, cause: cause.words().to_owned() });
            }
            let hidden = breaks(&self.text[done..range.end.max(done)]);
            clean += &"\n".repeat(if self.place == SCRIPT { hidden } else { 0 });
            (done, line) = (range.end.max(done), line + hidden);
        }
        *self.text = clean + &self.text[done..];
    }
}

impl Manifest {
    pub(crate) fn leave_secrets_out(&mut self) {
        // Together they may tell what none tells alone, and the submit line may be cut short.
        let mut command =
            self.program.as_ref().map(|it| shell_words(&it.arguments)).unwrap_or_default();
        let (command, mut fields) = (Field::new("arguments", &mut command), self.fields());
        let (known, mut omissions) = (values(fields.iter().chain([&command])), Vec::new());
        fields.iter_mut().for_each(|field| field.follow(&known));
        fields.into_iter().for_each(|field| field.redact(&mut omissions));
        omissions.dedup_by(|later, first| later.place == first.place);
        self.left_out = omissions;
    }

    /// All the text that the job's owner chose.
    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = vec![Field::new("name", &mut self.name)];
        if let Some(program) = &mut self.program {
            for (name, value) in program.environment.iter_mut().flatten() {
                let from = is_secret_name(name).then_some(0);
                fields.push(Field::new(format!("variable {name}"), value).named(from));
            }
            fields.extend(arguments(&mut program.arguments));
            let others = [
                (SUBMIT_LINE, program.submit_line.as_mut()),
                ("script's file", program.script_file.as_mut()),
                ("working directory", Some(&mut program.work_dir)),
                ("input", program.stdin.as_mut()),
                ("output", program.stdout.as_mut()),
                ("errors", program.stderr.as_mut()),
                (SCRIPT, program.script.as_mut()),
            ];
            fields
                .extend(others.into_iter().filter_map(|(place, it)| Some(Field::new(place, it?))));
        }
        let container = self
            .container
            .iter_mut()
            .flat_map(|it| [&mut it.image, &mut it.bundle, &mut it.mounts]);
        fields.extend(container.flatten().map(|it| Field::new("container", it)));
        let changed = self.changes.iter_mut().filter(|it| it.subject <= super::Subject::Container);
        let changed = changed.flat_map(|it| [&mut it.name, &mut it.was, &mut it.is]).flatten();
        fields.extend(changed.chain(&mut self.unchecked).map(|it| Field::new("changes", it)));
        fields
    }
}

/// To look for everywhere, as they are written and as a shell reads them.
fn values<'a, 'b: 'a>(fields: impl Iterator<Item = &'a Field<'b>>) -> BTreeSet<String> {
    let each = |field: &'a Field<'b>| {
        let found = field.found.iter().filter(|(_, cause)| *cause != Cause::Beside);
        found.map(|(range, cause)| (*cause, field.text[range.clone()].trim()))
    };
    let (mut found, mut known) = (Vec::from_iter(fields.flat_map(each)), BTreeSet::new());
    // Encoded data may have thousands of what looks like a token, so those come last.
    found.sort_by_key(|(cause, _)| *cause);
    for (_, value) in found {
        let forms =
            [value.trim_matches(['"', '\'']).to_owned(), value.replace(['"', '\'', '\\'], "")];
        known.extend(forms.into_iter().filter(|it| {
            it.len() >= SHORTEST_FOLLOWED && !NO_SECRETS.contains(&&*it.to_lowercase())
        }));
        if known.len() >= MOST_FOLLOWED {
            break;
        }
    }
    known
}

/// An argument is one word, spaces and all, and may be the value of the one before it.
fn arguments(all: &mut [String]) -> Vec<Field<'_>> {
    let (mut fields, mut before) = (Vec::new(), String::new());
    for (number, argument) in (1..).zip(all) {
        let is_name = |it: &str| !it.contains(char::is_whitespace) && is_secret_name(it);
        let is_path = !before.starts_with('-') && before.contains(['/', '.']);
        let is_named = is_name(&before) && !before.contains('=') && !is_path;
        let from = match argument.split_once('=') {
            _ if is_named && !argument.starts_with("--") => Some(0),
            Some((name, _)) if is_name(name) => Some(name.len() + 1),
            _ if ["-u", "--user"].contains(&&*before) => argument.find(':').map(|at| at + 1),
            _ => None,
        };
        before.clone_from(argument);
        fields.push(Field::new(format!("argument {number}"), argument).named(from));
    }
    fields
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn redacted(mut program: Value) -> (Value, Vec<String>) {
        (program["work_dir"], program["umask"]) = (json!("/w"), json!("0022"));
        let document = json!({
            "job": "1", "id": 1, "name": "a", "user": "ada", "cluster": "c", "program": program,
            "submitted": "2030-01-01T00:00:00Z", "options": [], "runs": [], "left_out": [],
            "changes": [], "unchecked": [],
        });
        let mut manifest: Manifest = serde_json::from_value(document).unwrap();
        manifest.leave_secrets_out();
        (json!(manifest.program), manifest.left_out.into_iter().map(|it| it.place).collect())
    }

    #[test]
    fn a_secret_goes_wherever_it_is_repeated_and_each_place_is_named() {
        let (program, places) = redacted(json!({
            "environment": {"DB_PASSWORD": "open sesame", "COPY": "is open sesame", "SEED": "4"},
            "arguments": ["--lr", "3", "--token", "two words", "--api-key=a b", "open sesame"],
            "submit_line": "sbatch job.sh --lr 3 --token two words --api-key=a b open se...",
            "script": format!("#!/bin/sh\n-----BEGIN {0}-----\nabc\n-----END {0}-----\nsay open sesame\n", "PRIVATE KEY"),
        }));
        assert_eq!(
            program["environment"],
            json!({"DB_PASSWORD": MARK, "COPY": "is [left out]", "SEED": "4"})
        );
        assert_eq!(
            program["arguments"],
            json!(["--lr", "3", "--token", MARK, "--api-key=[left out]", MARK])
        );
        assert_eq!(program["submit_line"], "sbatch job.sh --lr 3 --token [left out]...");
        assert_eq!(program["script"], "#!/bin/sh\n[left out]\n\n\nsay [left out]\n");
        let wanted = "variable COPY|variable DB_PASSWORD|argument 4|argument 5|argument 6|submit line|\
                      script line 2|script line 5";
        assert_eq!(places.join("|"), wanted);
    }

    #[test]
    fn what_is_left_out_in_one_place_stays_nowhere() {
        let (program, _) = redacted(json!({
            "environment": {"SSHPASS": "zq1", "GH_TOKENS": "zq2", "A": "zq3 zq4 zq5", "MAX_TOKENS": "512"},
            "arguments": ["-u", "ada:zq6", "sshpass", "-p", "zq7"],
            "script": "PASSWORD=\"z\"q3\nt --api-key \\\n zq4\nKEY: Optional[str] = 'zq5'\nsay zq1 zq2 zq6 zq7\n",
        }));
        assert!(!program.to_string().contains("zq"), "{program}");
        assert_eq!(program["environment"]["MAX_TOKENS"], "512");
        assert_eq!(program["script"].as_str().unwrap().lines().count(), 5);
    }
}
