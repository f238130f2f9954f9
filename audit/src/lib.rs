//! What a person needs to see exactly what was done.
#![forbid(unsafe_code)]

mod page;

pub use page::page;
