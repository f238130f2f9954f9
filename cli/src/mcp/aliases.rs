//! The hosts that an ssh_config names. `ssh` has no way to list them.

use std::fs;
use std::path::Path;

/// As deep as `ssh` follows `Include`.
const DEEPEST: usize = 16;

/// The names on the `Host` lines of `file` and of what it includes, without the patterns.
pub fn of(file: &Path, home: &Path) -> Vec<String> {
    let mut names = Vec::new();
    collect(file, home, &mut Vec::new(), &mut names);
    names
}

fn collect(file: &Path, home: &Path, within: &mut Vec<Box<Path>>, names: &mut Vec<String>) {
    if within.len() > DEEPEST || within.iter().any(|outer| **outer == *file) {
        return;
    }
    within.push(file.into());
    let text = String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned();
    for line in text.trim_start_matches('\u{feff}').lines() {
        let Some((keyword, rest)) = line.trim().split_once([' ', '\t', '=']) else { continue };
        let words = rest.trim_start_matches([' ', '\t', '=']).split_whitespace();
        for word in
            words.take_while(|word| !word.starts_with('#')).map(|word| word.trim_matches('"'))
        {
            if keyword.eq_ignore_ascii_case("include") {
                let pattern = word
                    .strip_prefix("~/")
                    .map_or(home.join(".ssh").join(word), |it| home.join(it));
                let files = glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten();
                files.for_each(|file| collect(&file, home, within, names));
            } else if keyword.eq_ignore_ascii_case("host")
                && !word.contains(['*', '?', '!'])
                && !names.iter().any(|name| name == word)
            {
                names.push(word.into());
            }
        }
    }
    within.pop();
}
