//! OpenSSH's host patterns.

/// Whether `name` matches one of the comma-separated `patterns`, and none that starts with `!`.
/// Letter case does not count.
pub(crate) fn matches_list(patterns: &str, name: &str) -> bool {
    let (mut matched, name) = (false, &name.to_ascii_lowercase());
    for pattern in patterns.to_ascii_lowercase().split(',') {
        match pattern.strip_prefix('!') {
            Some(negated) if matches(negated, name) => return false,
            Some(_) => {}
            None => matched = matched || matches(pattern, name),
        }
    }
    matched
}

/// `*` and `?` are the only wildcards.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let (mut pattern, mut name) = (pattern.as_bytes(), name.as_bytes());
    // Where to resume if the latest `*` has to take one more character.
    let mut retry: Option<(&[u8], &[u8])> = None;
    loop {
        match (pattern, name, retry) {
            ([b'*', rest @ ..], ..) => (pattern, retry) = (rest, Some((rest, name))),
            ([wanted, rest @ ..], [given, others @ ..], _)
                if *wanted == b'?' || wanted == given =>
            {
                (pattern, name) = (rest, others);
            }
            ([], [], _) => return true,
            (.., Some((after_star, [_, shorter @ ..]))) => {
                (pattern, name, retry) = (after_star, shorter, Some((after_star, shorter)));
            }
            _ => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_negation_and_case() {
        for (patterns, expected) in [
            ("db1.example", true),
            ("DB?.*", true),
            ("*b*.e*e", true),
            ("web,*.example", true),
            ("*,!db*", false),
            ("!web", false),
            ("db1", false),
            ("*.example?", false),
        ] {
            assert_eq!(matches_list(patterns, "db1.example"), expected, "{patterns}");
        }
        assert!(!matches(&format!("{}b", "*a".repeat(40)), &"a".repeat(200)));
    }
}
