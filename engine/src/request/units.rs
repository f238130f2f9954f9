//! Sizes and times as people write them.

use std::time::Duration;

use parse_size::Config;

/// `4096`, `16KiB`, `1.5 GB`. A bare `K`, `M` or `G` is binary, as in `head -c`.
pub fn size(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let config =
        if text.ends_with(['b', 'B']) { Config::new() } else { Config::new().with_binary() };
    // The parser would round a fraction of a byte.
    let is_whole = !text.contains('.') || text.contains(['k', 'K', 'm', 'M', 'g', 'G', 't', 'T']);
    let size = config.parse_size(text).ok().filter(|_| is_whole);
    size.ok_or_else(|| "use a size such as 4096, 16KiB or 1.5GB".into())
}

/// `30s`, `500ms`, `1h30m`. A bare number is seconds, as in `timeout`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    parsed.ok_or_else(|| "use a time such as 30s, 500ms or 2h".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_times() {
        assert_eq!(
            ["4096", "16KiB", "16 k", "1.5GB"].map(|it| size(it).unwrap()),
            [4096, 16384, 16384, 1_500_000_000]
        );
        assert!(
            ["", "-1", "1.5", "1,000", "16KiBs", "99999999999T"].iter().all(|it| size(it).is_err())
        );
        assert_eq!(
            ["30", "0.5", "1m30s"].map(|it| duration(it).unwrap().as_millis()),
            [30_000, 500, 90_000]
        );
        assert!(["", "-1", "nan", "soon"].iter().all(|it| duration(it).is_err()));
    }
}
