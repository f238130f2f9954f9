//! Ranges in a host's name, as clush and pdsh write them: `web[01-12,15]`.

use std::collections::BTreeMap;

/// The most hosts in a list.
pub(super) const MAX_HOSTS: usize = 1_000_000;

/// The items between commas that are outside brackets.
pub(super) fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let items = list.split(move |it| {
        is_inside = (is_inside || it == '[') && it != ']';
        it == ',' && !is_inside
    });
    items.map(str::trim).filter(|item| !item.is_empty())
}

pub(super) fn expand(word: &str) -> Result<Vec<String>, String> {
    let (mut names, mut rest) = (vec![String::new()], word);
    while let Some((before, after)) = rest.split_once('[') {
        let (inside, after) =
            after.split_once(']').ok_or_else(|| format!("{word} has a [ with no ]"))?;
        let is_an_address =
            inside.matches(':').count() >= 2 && after.chars().next().is_none_or(|it| it == ':');
        let starts_the_host = before.is_empty() && rest == word || before.ends_with(['@', '/']);
        let parts = match is_an_address && starts_the_host {
            true => vec![format!("[{inside}]")],
            false => numbers(inside).ok_or_else(|| {
                format!("[{inside}] in {word} is not a range such as [01-12] or [1,3-9]")
            })?,
        };
        if names.len().saturating_mul(parts.len()) > MAX_HOSTS {
            return Err(format!("{word} is over {MAX_HOSTS} hosts"));
        }
        names = names
            .iter()
            .flat_map(|name| parts.iter().map(move |part| format!("{name}{before}{part}")))
            .collect();
        rest = after;
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

/// Those of `1,03-09/2`, up to one more than a list may have. A leading zero sets the width.
fn numbers(ranges: &str) -> Option<Vec<String>> {
    let number = |text: &str| text.parse::<u64>().ok().filter(|_| !text.starts_with('+'));
    let mut all = Vec::new();
    for range in ranges.split(',').map(str::trim) {
        let (range, step) = range.split_once('/').unwrap_or((range, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let width = if first.starts_with('0') { first.len() } else { 1 };
        let (from, to, step) = (number(first)?, number(last)?, number(step).filter(|&it| it > 0)?);
        // In 1-03, it is not clear whether the first is 1 or 01.
        if from > to || format!("{to:0width$}") != last {
            return None;
        }
        let room = MAX_HOSTS + 1 - all.len();
        all.extend((from..=to).step_by(step as usize).take(room).map(|it| format!("{it:0width$}")));
    }
    Some(all)
}

/// Names as one short list, with ranges where their last numbers run on: `db1,web[01-03,07]`.
pub fn fold<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut families: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
    for name in names {
        let end = name.trim_end_matches(|it: char| !it.is_ascii_digit()).len();
        let start = name[..end].trim_end_matches(|it: char| it.is_ascii_digit()).len();
        let is_plain = end > start && end - start < 19 && !name.contains([':', '[']);
        let (family, digits) = if is_plain {
            ((&name[..start], &name[end..]), &name[start..end])
        } else {
            ((name, ""), "")
        };
        families.entry(family).or_default().push(digits);
    }
    let mut items = Vec::new();
    for ((before, after), mut numbers) in families {
        items.extend(numbers.iter().filter(|it| it.is_empty()).map(|_| before.to_owned()));
        numbers.retain(|it| !it.is_empty());
        numbers.sort_by_key(|it| (it.len(), *it));
        let follows = |a: &&str, b: &&str| {
            a.parse::<u64>().is_ok_and(|it| format!("{:0width$}", it + 1, width = a.len()) == *b)
        };
        let runs = numbers.chunk_by(follows).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].into(),
        });
        match numbers[..] {
            [] => {}
            [only] => items.push(format!("{before}{only}{after}")),
            _ => items.push(format!("{before}[{}]{after}", Vec::from_iter(runs).join(","))),
        }
    }
    items.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(list: &str) -> Result<String, String> {
        Ok(split(list).map(expand).collect::<Result<Vec<_>, _>>()?.concat().join(" "))
    }

    #[test]
    fn ranges_expand_and_fold_back() {
        for (list, names) in [
            ("db1,web[08-10,15]", "db1 web08 web09 web10 web15"),
            ("10.0.0.[9-10],a,a[0-1].x", "10.0.0.9 10.0.0.10 a a0.x a1.x"),
            ("ssh://[::1]:22,web[1,01]", "ssh://[::1]:22 web1 web01"),
        ] {
            assert_eq!(
                (expanded(list).unwrap(), fold(names.split(' '))),
                (names.into(), list.into())
            );
        }
        assert_eq!(expanded("r[1-2]n[1-5/4],").unwrap(), "r1n1 r1n5 r2n1 r2n5");
        for bad in [
            "a[3-1]",
            "a[1-03]",
            "a[1:3]",
            "a[x]",
            "a[]",
            "a[1",
            "a[1-2/0]",
            "a[0-99999999999]",
            "a[1-9999][1-9999]",
        ] {
            assert!(expanded(bad).is_err(), "{bad}");
        }
    }
}
