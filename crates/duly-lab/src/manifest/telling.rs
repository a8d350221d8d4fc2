//! The names that tell of a secret. In doubt, a name does.

/// A name with one of these anywhere in it, in any case, is a secret's.
const TELLING_PARTS: [&str; 11] = [
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "PASSCODE",
    "CREDENTIAL",
    "TOKEN",
    "APIKEY",
    "ACCESSKEY",
    "PRIVATEKEY",
    "AUTHORIZATION",
];
/// So is one with a word that ends in one of these, as `DBPASS` and `OPENAIKEY` do.
const TELLING_ENDS: [&str; 9] =
    ["KEY", "KEYS", "PASS", "PW", "PWD", "AUTH", "CREDS", "JWT", "WEBHOOK"];
const TELLING_WORDS: [&str; 8] =
    ["BEARER", "COOKIE", "COOKIES", "CRED", "PAT", "DSN", "SIG", "SIGNATURE"];
const PLAIN_WORDS: [&str; 12] = [
    "BYPASS", "COMPASS", "LOWPASS", "HIGHPASS", "BANDPASS", "ASKPASS", "OLDPWD", "MONKEY",
    "DONKEY", "TURKEY", "HOCKEY", "HOTKEY",
];
/// A last word that says that the name is only about a secret.
const HARMLESS_ENDS: [&str; 10] =
    ["FILE", "PATH", "DIR", "SOCK", "LEN", "LENGTH", "SIZE", "COUNT", "LIMIT", "TYPE"];
/// With one of these, `TOKENS` and `KEYS` are a number.
const COUNTING_WORDS: [&str; 6] = ["MAX", "MIN", "NUM", "N", "TOTAL", "PER"];
/// They take a password with no telling name before it.
const CLIENTS: [&str; 10] = [
    "login",
    "mysql",
    "mysqldump",
    "mariadb",
    "mongosh",
    "redis-cli",
    "sqlplus",
    "lftp",
    "smbclient",
    "ldapsearch",
];

pub(super) fn is_secret_name(name: &str) -> bool {
    let mut spaced = String::new();
    for (before, it) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_ascii_lowercase() && it.is_ascii_uppercase()).then_some(' '));
        spaced.push(if it.is_ascii_alphabetic() { it.to_ascii_uppercase() } else { ' ' });
    }
    let words: Vec<_> = spaced.split_whitespace().collect();
    let counts = words.iter().any(|it| COUNTING_WORDS.contains(it));
    let is_plain = |word: &str| {
        PLAIN_WORDS.contains(&word.trim_end_matches('S'))
            || PLAIN_WORDS.contains(&word)
            || ["TOKENIZ", "TOKENIS"].iter().any(|it| word.contains(it))
            || (counts && ["TOKENS", "KEYS"].contains(&word))
    };
    let is_telling = |word: &str| {
        TELLING_WORDS.contains(&word)
            || TELLING_ENDS.iter().any(|it| word.ends_with(it))
            || TELLING_PARTS.iter().any(|it| word.contains(it))
    };
    name != "PWD"
        && words.iter().any(|it| is_telling(it) && !is_plain(it))
        && !words.last().is_some_and(|it| HARMLESS_ENDS.contains(it))
}

pub(super) fn is_client(name: &str) -> bool {
    CLIENTS.contains(&name) || name.ends_with(".login")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_secrets_from_what_is_only_about_them() {
        let secret = "HF_TOKEN WANDB_API_KEY PGPASSWORD MYSQL_PWD apiKey --auth-token SLURM_JWT \
                      AWS_SECRET_ACCESS_KEY SSHPASS DBPASS SMTPPASS OPENAIKEY GH_TOKENS \
                      OPENAI_API_KEYS DBPW OAUTH TOKEN2 MAX_API_KEY";
        let plain = "PWD OLDPWD PATH SSH_AUTH_SOCK TOKENIZERS_PARALLELISM --max-tokens TOKEN_FILE \
                     KEYBOARD GIT_AUTHOR_NAME BYPASS MONKEY MONKEYS MAX_TOKENS SSH_ASKPASS";
        secret.split(' ').for_each(|name| assert!(is_secret_name(name), "{name}"));
        plain.split(' ').for_each(|name| assert!(!is_secret_name(name), "{name}"));
    }
}
