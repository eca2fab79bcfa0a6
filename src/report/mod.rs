//! Reports. Each is a pure function of the results.
//!
//! `summary` decides what is said, as a [`Document`]; `terminal`, `markdown` and `page` draw it.

mod csv;
pub mod document;
mod folder;
mod junit;
mod markdown;
mod page;
mod prometheus;
mod summary;
mod terminal;
pub(crate) mod text;

use document::Document;
pub use folder::{check_folder, write_folder, write_folder_with_history};
pub use summary::idle_rules;

use crate::results::{CellResult, Results, verdict::judge};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For the terminal
    #[default]
    Text,
    /// results.json itself
    Json,
    /// Fits a GitHub job summary
    #[value(alias = "md")]
    Markdown,
    /// One page that works offline
    Html,
    /// For Jenkins, GitLab and other CI systems
    Junit,
    /// A row for each timing of each run, or each check of an audit
    Csv,
    /// A compact support table in Markdown, for a README
    Table,
    /// Gauges for monitoring
    Prometheus,
}

pub fn render(results: &Results, format: Format) -> String {
    render_with_history(results, &[], format)
}

/// `history` holds earlier results, oldest first, from which trends are drawn.
pub fn render_with_history(results: &Results, history: &[Results], format: Format) -> String {
    let verdict = judge(results);
    let summary = || summary::of_run(results, &verdict, history);
    match format {
        Format::Text => summary().to_terminal(),
        Format::Json => serde_json::to_string_pretty(results).expect("keys are strings") + "\n",
        Format::Markdown => summary().to_markdown(),
        Format::Html => page::render(&summary(), results, &verdict, history),
        Format::Junit => junit::render(results, &verdict),
        Format::Csv => csv::render(results),
        Format::Prometheus => prometheus::render(results, &verdict),
        Format::Table => summary::support_table(results).to_markdown(),
    }
}

/// What changed against `results.baseline`.
pub fn changes(results: &Results) -> Document {
    summary::of_changes(results)
}

/// All that is known of one cell. `setup` is the shell that its commands need first.
pub fn cell(results: &Results, cell: &CellResult, setup: &[String]) -> Document {
    summary::cell::of_cell(results, cell, setup)
}
