//! Where output is kept: budgets, spools, and records on disk.

mod budget;
mod load;
mod mapping;
mod records;
mod save;
mod scratch;
mod split;
mod spool;
mod stream;

pub(crate) use budget::Lease;
pub use budget::{Amounts, Budget};
pub use load::{FileError, load_any_record, load_record, read_any_record, read_record};
pub(crate) use mapping::Packer;
pub use records::Records;
pub(crate) use records::pending_path;
pub use save::RecordFile;
pub(crate) use save::{SizeChecked, standard_stream};
pub(crate) use scratch::Scratch;
pub(crate) use spool::SpoolLocation;
pub(crate) use stream::Store;
