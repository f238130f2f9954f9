//! Where output is kept: budgets, spools, and records on disk.

mod budget;
mod load;
mod mapping;
mod save;
mod scratch;
mod spool;
mod stream;

pub(crate) use budget::Lease;
pub use budget::{Amounts, Budget};
pub use load::{FileError, load_any_record, load_record, read_any_record, read_record};
pub(crate) use mapping::Packer;
pub use save::RecordFile;
pub(crate) use scratch::Scratch;
pub(crate) use spool::SpoolLocation;
pub(crate) use stream::Store;
