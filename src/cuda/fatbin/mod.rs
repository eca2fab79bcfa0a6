//! Reads the GPU code in fatbins, cubins, PTX, objects, archives and programs.
//!
//! [`units`] lists what a binary holds, and reads little more than its headers. [`kernels`] opens
//! all the code.

mod container;
mod cubin;
mod entry;
mod host;
mod kernels;
mod names;
mod ptx;
mod region;
#[cfg(test)]
mod tests;
mod unit;

pub use container::{Format, units, verify};
pub use entry::{Compression, Entry};
pub use kernels::{Kernel, kernels};
use object::{Object, ObjectSection};
pub use region::Source;
pub use unit::Unit;

/// Why a binary cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not a program, library, object, fatbin, cubin or PTX file")]
    Foreign,
    #[error("{0} cannot be read")]
    Unsupported(&'static str),
    #[error("truncated or damaged: {0}")]
    Damaged(String),
    #[error("{what} takes {size} bytes, and the limit is {limit}")]
    TooLarge { what: &'static str, size: u64, limit: u64 },
    #[error("member {0}: {1}")]
    InMember(String, Box<Error>),
    #[error(transparent)]
    Source(#[from] std::io::Error),
}

type Result<T> = std::result::Result<T, Error>;

fn damaged(detail: impl ToString) -> Error {
    Error::Damaged(detail.to_string())
}

/// Code is found by the names of sections, so a file that has lost them would seem to hold none.
fn check_sections<'a>(file: &impl Object<'a>) -> Result<()> {
    file.sections().next().ok_or(Error::Unsupported("a binary without section headers"))?;
    match file.sections().find(|section| section.name_bytes().unwrap_or_default().is_empty()) {
        Some(section) => Err(damaged(format!("section {} has no name", section.index()))),
        None => Ok(()),
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        damaged(error)
    }
}
