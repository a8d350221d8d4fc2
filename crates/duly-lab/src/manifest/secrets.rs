//! Finding secrets in text, by the name that they are given and by their own shape.

use std::ops::Range;

/// A name with one of these anywhere in it, in any case, is a secret's.
const TELLING_PARTS: [&str; 9] = [
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "APIKEY",
    "ACCESSKEY",
    "PRIVATEKEY",
    "AUTHORIZATION",
];
/// So is one that has one of these as a word.
const TELLING_WORDS: [&str; 13] = [
    "KEY",
    "PASS",
    "PW",
    "PWD",
    "AUTH",
    "CREDS",
    "COOKIE",
    "JWT",
    "PAT",
    "DSN",
    "SIG",
    "SIGNATURE",
    "WEBHOOK",
];
/// Unless its last word says that it is only about one.
const HARMLESS_ENDS: [&str; 11] =
    ["FILE", "PATH", "DIR", "SOCK", "STDIN", "LEN", "LENGTH", "SIZE", "COUNT", "LIMIT", "TYPE"];
const TOKEN_PREFIXES: [&str; 24] = [
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xapp-",
    "sk-",
    "sk_live_",
    "rk_live_",
    "hf_",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "npm_",
    "pypi-",
    "dckr_pat_",
    "hvs.",
    "eyJ",
    "duly_",
];
const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "token "];
const SHORTEST_TOKEN: usize = 20;
const SHORTEST_RANDOM: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    PrivateKey,
    Named,
    Password,
    Token,
    Repeated,
}

impl Cause {
    pub fn words(self) -> &'static str {
        match self {
            Self::PrivateKey => "a private key",
            Self::Named => "named as a secret",
            Self::Password => "a password",
            Self::Token => "shaped like a token or a key",
            Self::Repeated => "a secret from elsewhere in the manifest",
        }
    }
}

pub(super) type Find = (Range<usize>, Cause);

pub(super) fn is_secret_name(name: &str) -> bool {
    let mut spaced = String::new();
    for (before, it) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_ascii_lowercase() && it.is_ascii_uppercase()).then_some(' '));
        spaced.push(if it.is_ascii_alphabetic() { it.to_ascii_uppercase() } else { ' ' });
    }
    let words: Vec<_> = spaced.split_whitespace().collect();
    let is_telling = |word: &&str| {
        TELLING_WORDS.contains(word)
            || word.ends_with("TOKEN")
            || TELLING_PARTS.iter().any(|it| word.contains(it))
    };
    name != "PWD"
        && words.iter().any(is_telling)
        && !words.last().is_some_and(|it| HARMLESS_ENDS.contains(it))
}

/// They may overlap.
pub(super) fn find(text: &str) -> Vec<Find> {
    let (mut found, mut start) = (private_keys(text), 0);
    for line in text.split_inclusive('\n') {
        let shift = |(range, cause): Find| (range.start + start..range.end + start, cause);
        let content = line.trim_end();
        found.extend(
            assigned(content)
                .into_iter()
                .chain(in_addresses(content))
                .chain(shaped(content))
                .map(shift),
        );
        start += line.len();
    }
    found.retain(|(range, _)| !range.is_empty());
    found
}

/// The longest runs of such bytes, which must be ASCII.
fn stretches(text: &str, is_part: fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    text.as_bytes().chunk_by(move |a, b| is_part(*a) == is_part(*b)).filter_map(move |chunk| {
        end += chunk.len();
        is_part(chunk[0]).then_some(end - chunk.len()..end)
    })
}

fn is_of_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

fn private_keys(text: &str) -> Vec<Find> {
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(begin) = text[from..].find("-----BEGIN ").map(|at| from + at) {
        from = begin + "-----BEGIN ".len();
        if text[from..].split(['-', '\n']).next().is_some_and(|it| it.contains("PRIVATE KEY")) {
            let past = |from: usize, mark: &str| Some(from + text[from..].find(mark)? + mark.len());
            from = past(from, "-----END ").and_then(|at| past(at, "-----")).unwrap_or(text.len());
            found.push((begin..from, Cause::PrivateKey));
        }
    }
    found
}

/// As in `TOKEN=x`, `"token": "x"`, `${TOKEN:-x}`, `--token x`, `Bearer x` and `curl -u ada:x`.
fn assigned(line: &str) -> Vec<Find> {
    let takes_p = ["sshpass", "mysql", " login"].iter().any(|it| line.contains(it));
    let (mut found, mut done) = (Vec::new(), 0);
    for range in stretches(line, is_of_name) {
        if range.start < done {
            continue;
        }
        let (name, rest) = (&line[range.clone()], &line[range.end..]);
        let word = || {
            rest.strip_prefix([' ', '\t']).map(str::trim_start).filter(|it| !it.starts_with('-'))
        };
        let value = |text: Option<&str>| value_at(line, line.len() - text?.len());
        let secret = match name {
            "Bearer" => value(word()).map(|it| (it, Cause::Token)),
            "login" => value(word())
                .filter(|it| {
                    it.len() >= SHORTEST_TOKEN
                        && line[it.clone()].bytes().all(|it| it.is_ascii_alphanumeric())
                })
                .map(|it| (it, Cause::Token)),
            "-u" | "--user" => value(word().or(rest.strip_prefix('='))).and_then(|it| {
                let password = line[it.clone()].split_once(':')?.1;
                let is_group = password.bytes().all(|it| it.is_ascii_digit())
                    || password.starts_with(['$', '/']);
                (!is_group).then_some((it.end - password.len()..it.end, Cause::Password))
            }),
            "-p" if takes_p => value(word()).map(|it| (it, Cause::Password)),
            _ if takes_p && name.starts_with("-p") => {
                value_at(line, range.start + 2).map(|it| (it, Cause::Password))
            }
            _ if is_secret_name(name) => {
                let marked = rest.trim_start_matches(['"', '\'', ']']).trim_start();
                let after = [": str =", ":-", ":=", "==", "=", ":"]
                    .iter()
                    .find_map(|it| marked.strip_prefix(it));
                let is_spaced =
                    name.starts_with('-') || name.ends_with("_access_key") || name == "password";
                value(after.map(str::trim_start).or_else(|| word().filter(|_| is_spaced)))
                    .map(|it| (it, Cause::Named))
            }
            _ => None,
        };
        done = secret.as_ref().map_or(done, |(range, _)| range.end);
        found.extend(secret);
    }
    found
}

/// Inside its quotes, if it has any. What only says where the secret comes from is none.
fn value_at(line: &str, start: usize) -> Option<Range<usize>> {
    // As in Bash's `$'x'`, and Python's `b"x"` and `"""x"""`.
    let lead = match &line.as_bytes()[start..] {
        [b'$' | b'b' | b'f' | b'r', b'"' | b'\'', ..] => 1,
        [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => 2,
        _ => 0,
    };
    let start = start + lead;
    let quote = line[start..].chars().next().filter(|it| "\"'".contains(*it));
    let start = start + usize::from(quote.is_some());
    let start =
        start + SCHEMES.iter().find(|it| line[start..].starts_with(**it)).map_or(0, |it| it.len());
    let (text, mut is_escaped) = (&line[start..], false);
    let is_end = |it: char| {
        let ends = quote.map_or(it.is_whitespace() || "\"'".contains(it), |quote| it == quote);
        let was_escaped = is_escaped;
        is_escaped = it == '\\' && !was_escaped;
        ends && !was_escaped
    };
    let value = text.split(is_end).next()?;
    let variable = value.strip_prefix('$').filter(|_| quote != Some('\''));
    let is_reference = variable.is_some_and(|it| {
        let is_of_variable = |it: u8| it.is_ascii_alphanumeric() || b"_{}".contains(&it);
        it.starts_with('(') || it.bytes().all(is_of_variable)
    });
    (!is_reference).then_some(start..start + value.len())
}

/// As in `postgres://ada:x@db`, `https://TOKEN@host` and a chat service's hook.
fn in_addresses(line: &str) -> Vec<Find> {
    let (mut found, mut done) = (Vec::new(), 0);
    for (at, mark) in line.match_indices("://") {
        let start = at + mark.len();
        if start < done {
            continue;
        }
        let rest = line[start..].split(|it: char| it.is_whitespace() || "\"'".contains(it)).next();
        let rest = rest.unwrap_or_default();
        let address = rest.split("://").next().unwrap_or_default();
        done = start + address.len();
        let user = address.rsplit_once('@').map_or("", |(user, _)| user);
        let is_port =
            |it: &str| it.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        match user.split_once(':') {
            Some((name, password)) if !name.contains('/') && !is_port(password) => {
                let range = start + name.len() + 1..start + user.len();
                found.extend((!password.starts_with('$')).then_some((range, Cause::Password)));
            }
            None if user.len() >= SHORTEST_TOKEN && !user.contains('/') => {
                found.push((start..start + user.len(), Cause::Token));
            }
            _ => {}
        }
        let hooks = ["hooks.slack.com/", "discord.com/api/webhooks/"];
        let hook = hooks.iter().find(|it| address.starts_with(**it));
        found.extend(hook.map(|it| (start + it.len()..done, Cause::Token)));
    }
    found
}

fn shaped(line: &str) -> impl Iterator<Item = Find> {
    let has_prefix = |word: &str| {
        let mut bodies = TOKEN_PREFIXES.iter().filter_map(|it| word.strip_prefix(it));
        // A file called `hf_finetune_run_0001.py` has no such unbroken part.
        let is_solid = |body: &str| body.split(['_', '-', '.']).any(|it| it.len() >= 14);
        word.len() >= SHORTEST_TOKEN && bodies.any(|body| is_solid(body) || is_random(body))
    };
    let known = stretches(line, is_of_name).filter(move |it| has_prefix(&line[it.clone()]));
    let encoded = stretches(line, |it| it.is_ascii_alphanumeric() || b"+/_-".contains(&it));
    let random = encoded.filter(|it| it.len() >= SHORTEST_RANDOM && is_random(&line[it.clone()]));
    known.chain(random).map(|range| (range, Cause::Token))
}

/// Base 64 changes between capitals, small letters and digits at about two places in three, and
/// words seldom do. Hexadecimal has one case, and is more often a commit or a checksum than a key.
fn is_random(word: &str) -> bool {
    let kind = |it: u8| (it.is_ascii_uppercase(), it.is_ascii_digit());
    let kinds: Vec<_> = word.bytes().filter(u8::is_ascii_alphanumeric).map(kind).collect();
    let changes = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
    let is_common = |kind| kinds.iter().filter(|it| **it == kind).count() * 5 >= kinds.len();
    is_common((true, false)) && is_common((false, false)) && changes * 5 >= kinds.len() * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<&str> {
        let mut all: Vec<_> = find(text).into_iter().map(|(range, _)| &text[range]).collect();
        all.dedup();
        all
    }

    #[test]
    fn names_tell_secrets_from_what_is_only_about_them() {
        let secret = "HF_TOKEN WANDB_API_KEY PGPASSWORD MYSQL_PWD apiKey --auth-token SLURM_JWT AWS_SECRET_ACCESS_KEY";
        let plain = "PWD OLDPWD PATH SSH_AUTH_SOCK TOKENIZERS_PARALLELISM --max-tokens TOKEN_FILE KEYBOARD GIT_AUTHOR_NAME";
        secret.split(' ').for_each(|name| assert!(is_secret_name(name), "{name}"));
        plain.split(' ').for_each(|name| assert!(!is_secret_name(name), "{name}"));
    }

    #[test]
    fn each_way_of_writing_a_secret_is_found() {
        // They are put together here, so that no scanner takes this file for a leak.
        let (token, key) = (
            format!("ghp_{}", "a1".repeat(18)),
            format!("-----BEGIN RSA {0}-----\nabc\n-----END RSA {0}-----", "PRIVATE KEY"),
        );
        let cases = [
            ("export HF_TOKEN=§ # mine", "abc"),
            ("PASSWORD='§' run", "two $words"),
            ("x = {\"api_key\": \"§\"}", "é\\\"b"),
            ("os.environ['API_KEY'] = '§'", "abc"),
            ("PASSWORD=$'§'", "abc"),
            ("token: str = \"\"\"§\"\"\"", "abc"),
            ("echo ${TOKEN:-§", "abc}"),
            ("train --lr 3 --api-key § --seed 4", "abc"),
            ("curl -H 'Authorization: Bearer §' host", "abc"),
            ("curl -u ada:§ host", "abc"),
            ("mysql -u ada -p§ db", "a!c"),
            ("sshpass -p § ssh host", "abc"),
            ("wandb login §", "0123456789abcdef0123456789abcdef01234567"),
            ("psql postgres://ada:§@db/x", "p@s/s"),
            ("get https://host/file?sig=§", "abc"),
            ("post https://hooks.slack.com/§", "services/T0/B0/x"),
            ("clone §", &token),
            ("use §", "q8Zr/K2mWx0Lp+Ty7VbN4cHs9JdF1gAe6UoR3iXw"),
            ("cat <<E\n§\nE", &key),
        ];
        for (form, secret) in cases {
            assert_eq!(found(&form.replace('§', secret)), [secret], "{form}");
        }
    }

    #[test]
    fn what_a_reader_needs_is_not_taken_for_one() {
        let lines = [
            "export HF_TOKEN=$(cat ~/.token) API_KEY=\"${MY_KEY}\" PASSWORD=$OTHER",
            "git checkout 0123456789abcdef0123456789abcdef01234567",
            "python hf_finetune_run_0001.py --max-tokens 512 --token-file t --use-auth --seed 1",
            "PATH=/opt/Software/OpenMPI/4.1.5-GCC-12.3.0/bin:/home/Ada/MyProjects/ResNet50/bin",
            "pip install git+https://host:8443/lab/tool.git@v2 ssh://git@host/x; mkdir -p out",
            "docker run -u 1000:1000 image@sha256:0123456789abcdef0123456789abcdef0123456789abcdef",
        ];
        lines.into_iter().for_each(|line| assert_eq!(found(line), [""; 0], "{line}"));
    }

    proptest::proptest! {
        #[test]
        fn any_text_is_cut_between_characters(
            text in "(key|-u|-p|mysql|Bearer|://|-----BEGIN PRIVATE KEY|-----END |[ =:@$'\"\\\\é\u{a0}\na]){0,12}"
        ) {
            found(&text);
        }
    }
}
