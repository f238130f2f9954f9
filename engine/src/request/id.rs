use std::time::SystemTime;

/// A unique name that starts with `kind` and sorts by time.
pub fn new_id(kind: char) -> String {
    // Straight from the OS, so that ids differ on the two sides of a `fork`.
    let mut random = [0; 16];
    getrandom::fill(&mut random).expect("the OS provides randomness");
    let millis =
        SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
    format!("{kind}_{}", ulid::Ulid::from_parts(millis as u64, u128::from_ne_bytes(random)))
}
