//! The record of a run, and all that is worked out from it.

pub mod audit;
mod cell;
pub mod diff;
mod find;
mod merge;
pub mod own;
pub mod proved;
mod record;
mod retry;
pub mod statistics;
mod store;
pub mod verdict;

pub use find::{FindError, find_by_id};
pub use merge::{MergeError, merge};
pub use record::*;
pub use retry::digest_of_ids;
pub use store::{LoadError, RESULTS_FILE};
