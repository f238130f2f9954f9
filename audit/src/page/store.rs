//! A page's bulk: numbered JSON values, each kept once, in parts that are parsed on demand.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

const PART_SIZE: usize = 1 << 20;

/// A JSON array of consecutive values.
pub(super) struct Part {
    pub number: usize,
    pub json: String,
}

#[derive(Default)]
pub(super) struct Store {
    shared: HashMap<[u8; 32], usize>,
    unwritten: String,
    count: usize,
    /// The count after each part.
    ends: Vec<usize>,
}

impl Store {
    /// Returns the value's number.
    pub fn add(&mut self, json: &str) -> usize {
        self.unwritten.extend([if self.unwritten.is_empty() { "" } else { "," }, json]);
        self.count += 1;
        self.count - 1
    }

    /// As [`add`](Self::add), for a value that other calls may have too.
    pub fn share(&mut self, json: &str) -> usize {
        let digest = Sha256::digest(json).into();
        let number = self.shared.get(&digest).copied().unwrap_or_else(|| self.add(json));
        *self.shared.entry(digest).or_insert(number)
    }

    pub fn take_if_full(&mut self) -> Option<Part> {
        (self.unwritten.len() >= PART_SIZE).then(|| self.take())
    }

    pub fn take(&mut self) -> Part {
        self.ends.push(self.count);
        Part {
            number: self.ends.len() - 1,
            json: format!("[{}]", std::mem::take(&mut self.unwritten)),
        }
    }

    pub fn ends(&self) -> &[usize] {
        &self.ends
    }
}
