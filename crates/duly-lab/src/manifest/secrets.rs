//! Finding secrets in text, by the words before them, by their place and by their own shape.

use std::ops::Range;

use super::statements;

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
const SHORTEST_TOKEN: usize = 20;
const SHORTEST_RANDOM: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    PrivateKey,
    Named,
    Password,
    Token,
    /// The rest of a statement, which has more in it than the secret.
    Beside,
    Repeated,
}

impl Cause {
    pub fn words(self) -> &'static str {
        match self {
            Self::PrivateKey => "a private key",
            Self::Named => "named as a secret",
            Self::Password => "a password",
            Self::Token => "shaped like a token or a key",
            Self::Beside => "beside a word that tells of a secret",
            Self::Repeated => "a secret from elsewhere in the manifest",
        }
    }
}

pub(super) type Find = (Range<usize>, Cause);

/// They may overlap.
pub(super) fn find(text: &str) -> Vec<Find> {
    let (mut found, mut start) = (private_keys(text), 0);
    found.extend(statements::find(text));
    for line in text.split_inclusive('\n') {
        let shift = |(range, cause): Find| (range.start + start..range.end + start, cause);
        let content = line.trim_end();
        found.extend(in_addresses(content).into_iter().chain(shaped(content)).map(shift));
        start += line.len();
    }
    found.retain(|(range, _)| !range.is_empty());
    found
}

/// The longest runs of such bytes, which must be ASCII.
pub(super) fn stretches(text: &str, is_part: fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    text.as_bytes().chunk_by(move |a, b| is_part(*a) == is_part(*b)).filter_map(move |chunk| {
        end += chunk.len();
        is_part(chunk[0]).then_some(end - chunk.len()..end)
    })
}

pub(super) fn is_of_name(byte: u8) -> bool {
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
        // Only a repository's address has an `@` in its path.
        let may_be_repository =
            ["http", "https", "ssh", "git"].iter().any(|it| line[..at].ends_with(it));
        let is_port = |it: &str| {
            may_be_repository
                && it.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok())
        };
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

    /// With one `§` for each stretch that is found.
    fn shown(text: &str) -> String {
        let found = find(text);
        let is_hidden = |at: usize| found.iter().any(|(range, _)| range.contains(&at));
        let mut all = Vec::from_iter(
            text.char_indices().map(|(at, it)| if is_hidden(at) { '§' } else { it }),
        );
        all.dedup_by(|a, b| [*a, *b] == ['§'; 2]);
        String::from_iter(all)
    }

    #[test]
    fn all_the_rest_of_a_statement_goes_and_no_more() {
        let cases = [
            ("export HF_TOKEN=abc # mine", "export HF_TOKEN=§"),
            ("PASSWORD='two $words' run", "PASSWORD=§"),
            ("PASSWORD=\"ab\"cd", "PASSWORD=§"),
            ("PASSWORD=\"a\nb\"", "PASSWORD=§"),
            ("PASSWORD=\"$ecretAbc\"", "PASSWORD=§"),
            ("PASSWORD=\"$A\"bc", "PASSWORD=§"),
            ("PASSWORD=$(echo abc | rev)", "PASSWORD=§"),
            ("PASSWORD=", "PASSWORD="),
            ("x = {\"api_key\": \"é\\\"b\"}", "x = {\"api_key\": §"),
            ("os.environ['API_KEY'] = 'abc'", "os.environ['API_KEY'] = §"),
            ("os.environ.setdefault(\"HF_TOKEN\", \"x\")", "os.environ.setdefault(\"HF_TOKEN\", §"),
            ("put(\n  'HF_TOKEN',\n  'x')", "put(\n  'HF_TOKEN',§"),
            ("API_KEY: Optional[str] = \"x\"", "API_KEY: §"),
            ("token = \"\"\"\nx\n\"\"\"", "token = §"),
            ("api_key <- \"x\"", "api_key <- §"),
            ("get(u, auth=(\"ada\",\n\"x\"))", "get(u, auth=§"),
            ("echo ${TOKEN:-abc}", "echo ${TOKEN:-§"),
            ("train --lr 3 --api-key \\\n  abc", "train --lr 3 --api-key §"),
            ("password: correct x battery", "password: §"),
            ("token:\n  x", "token:§"),
            ("token: |\n  x\n  y", "token: §"),
            ("- name: API_TOKEN\n  value: x", "- name: API_TOKEN§"),
            ("setenv API_TOKEN x", "setenv API_TOKEN §"),
            ("aws configure set aws_session_token x", "aws configure set aws_session_token §"),
            ("curl -H 'Authorization: Bearer x' host", "curl -H 'Authorization: §"),
            ("curl -u ada:1234 host", "curl -u ada:§"),
            ("curl -uada:x host", "curl -uada:§"),
            ("echo x | docker login --password-stdin", "echo § | docker login §"),
            ("echo x > ~/.token", "echo § > ~/.token"),
            ("cat > ~/.pgpass <<E\nx\nE", "cat > ~/.pgpass §\nE"),
            ("mysql -u ada -pa!c db", "mysql §"),
            ("redis-cli -a x", "redis-cli §"),
            ("get https://host/file?sig=abc", "get https://host/file?sig=§"),
        ];
        for (text, wanted) in cases {
            assert_eq!(shown(&format!("cd a\n{text}\nrun\n")), format!("cd a\n{wanted}\nrun\n"));
        }
    }

    #[test]
    fn a_secret_is_found_by_its_place_or_shape() {
        // They are put together here, so that no scanner takes this file for a leak.
        let (token, key) = (
            format!("ghp_{}", "a1".repeat(18)),
            format!("-----BEGIN RSA {0}-----\nabc\n-----END RSA {0}-----", "PRIVATE KEY"),
        );
        let cases = [
            ("psql postgres://ada:§@db/x", "p@s/s"),
            ("psql postgres://ada:§@db/x", "1234/x"),
            ("post https://hooks.slack.com/§", "services/T0/B0/x"),
            ("clone §", &token),
            ("use §", "q8Zr/K2mWx0Lp+Ty7VbN4cHs9JdF1gAe6UoR3iXw"),
            ("cat <<E\n§\nE", &key),
        ];
        for (form, secret) in cases {
            assert_eq!(shown(&form.replace('§', secret)), form);
        }
    }

    #[test]
    fn what_a_reader_needs_is_not_taken_for_one() {
        let lines = [
            "export HF_TOKEN=$(cat ~/.token) API_KEY=\"${MY_KEY}\" PASSWORD=$OTHER",
            "git checkout 0123456789abcdef0123456789abcdef01234567",
            "python hf_finetune_run_0001.py --max-tokens 512 --token-file t --seed 1",
            "curl -H \"Authorization: Bearer $TOKEN\" host; python -u make_keys.py /data/keys/a",
            "BYPASS=1 MONKEY=2 MAX_TOKENS=512 PATH=/opt/keys:/opt/mysql/bin run",
            "PATH=/opt/Software/OpenMPI/4.1.5-GCC-12.3.0/bin:/home/Ada/MyProjects/ResNet50/bin",
            "pip install git+https://host:8443/lab/tool.git@v2 ssh://git@host/x; mkdir -p out",
            "docker run -u 1000:1000 image@sha256:0123456789abcdef0123456789abcdef0123456789abcdef",
        ];
        lines.into_iter().for_each(|line| assert_eq!(shown(line), line));
    }

    proptest::proptest! {
        #[test]
        fn any_text_is_cut_between_characters(
            text in "(key|echo|<<|-u|-p|mysql|Bearer|://|-----BEGIN PRIVATE KEY|-----END |[ =:@#|(),$'\"\\\\é\u{a0}\na]){0,12}"
        ) {
            find(&text).into_iter().for_each(|(range, _)| assert!(text.get(range).is_some()));
        }
    }
}
