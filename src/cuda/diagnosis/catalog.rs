//! The reference page of causes.

use super::causes::CAUSES;
use crate::cuda::status::Status;

const SECTIONS: &[(Status, &str)] = &[
    (Status::Incompatible, "Causes of `incompatible`"),
    (Status::Failed, "Causes of `failed`"),
    (Status::Error, "Causes of `error`"),
    (Status::Skipped, "Causes of `skipped`"),
    (Status::Built, "Warnings"),
];

/// The text of `docs/causes.md`.
pub fn catalog() -> String {
    let mut page = String::from(
        "# Causes\n\n<!-- Generated from src/cuda/diagnosis/causes.rs. -->\n\n\
         Why a cell or a run does not work. [Diagnosis](diagnosis.md) says how a cause is read from a \
         log, and when\none of `incompatible` gives `failed` instead. [Slurm](slurm.md) lists the \
         ways in which a job can fail.\n",
    );
    for (status, heading) in SECTIONS {
        page += &format!("\n## {heading}\n\n| Cause | Meaning |\n| --- | --- |\n");
        for row in CAUSES.iter().filter(|row| row.status == *status) {
            page += &format!("| `{}` | {} |\n", row.name, row.about);
        }
    }
    page
}
