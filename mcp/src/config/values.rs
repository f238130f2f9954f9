//! Values as people write them.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, de};
use verbatim_async::Link;
use verbatim_async::view::Pattern;
use verbatim_engine::units;

const LONGEST_TIME: Duration = Duration::from_secs(365 * 86_400);

/// Reads a value as the command line would, whether or not it is in quotes.
fn parsed<'de, D: Deserializer<'de>, T>(
    value: D,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, D::Error> {
    let value = toml::Value::deserialize(value)?;
    parse(value.as_str().unwrap_or(&value.to_string())).map(Some).map_err(de::Error::custom)
}

pub fn link<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Link>, D::Error> {
    parsed(value, |text| Ok(text.parse()?))
}

pub fn size<'de, D: Deserializer<'de>>(value: D) -> Result<Option<u64>, D::Error> {
    parsed(value, units::size)
}

pub fn time<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Duration>, D::Error> {
    parsed(value, |text| units::duration(text).map(|time| time.min(LONGEST_TIME)))
}

pub fn moment<'de, D: Deserializer<'de>>(value: D) -> Result<Option<SystemTime>, D::Error> {
    parsed(value, |text| {
        humantime::parse_rfc3339(text)
            .map_err(|_| "use a time in UTC, such as 2030-01-31T14:30:00Z".into())
    })
}

pub fn patterns<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<Pattern>, D::Error> {
    let compile = |source: &String| Pattern::regex(source).map_err(de::Error::custom);
    Vec::<String>::deserialize(value)?.iter().map(compile).collect()
}
