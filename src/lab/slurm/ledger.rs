//! Joins what a run's jobs delivered, and turns every cell that one of them owes into an error.

use std::collections::HashMap;

use super::trouble::OTHER_RESULTS;
use crate::{
    build,
    cuda::status::Problem,
    matrix::Cell,
    results::{CellResult, Request, Results, merge},
};

pub struct Ledger<'a> {
    planned: &'a [Cell],
    /// The record of the run as it began.
    begun: Results,
    /// All that was accepted but its cells, to try further parts against.
    heads: Results,
    parts: Vec<Results>,
    errors: Vec<Problem>,
    /// By cell, the first loss that it suffered.
    losses: HashMap<String, Problem>,
}

impl<'a> Ledger<'a> {
    pub fn new(planned: &'a [Cell], begun: Results) -> Self {
        let (heads, (parts, errors, losses)) = (begun.clone(), Default::default());
        Self { planned, begun, heads, parts, errors, losses }
    }

    /// Refuses what was made from another matrix, other sources or other compilers than the rest.
    pub fn accept(&mut self, mut part: Results) -> Result<(), Problem> {
        if part.request.matrix != self.begun.request.matrix {
            return Err(OTHER_RESULTS.because("it read another matrix"));
        }
        let cells = std::mem::take(&mut part.cells);
        // Shards, the baseline and what is unfinished are accounted for here, and not by `merge`.
        let request = Request { sources: part.request.sources, ..self.begun.request.clone() };
        let head = Results { request, partial: false, baseline: None, ..part };
        let heads = merge(vec![self.heads.clone(), head.clone()]);
        self.heads = heads.map_err(|error| OTHER_RESULTS.because(error))?;
        self.parts.push(Results { cells, ..head });
        Ok(())
    }

    /// `who` is the shard or the GPU model that owes these cells.
    pub fn lose(&mut self, who: &str, problem: Problem, cells: impl IntoIterator<Item = String>) {
        let problem = Problem { message: format!("{who}: {}", problem.message), ..problem };
        for id in cells {
            self.losses.entry(id).or_insert_with(|| problem.clone());
        }
        if !self.errors.contains(&problem) {
            self.errors.push(problem);
        }
    }

    /// Cells come in the plan's order. One that is neither delivered nor lost makes the run partial.
    pub fn close(self) -> Results {
        let Self { planned, begun, parts, mut errors, losses, .. } = self;
        let mut merged = merge([vec![begun.clone()], parts].concat()).unwrap_or_else(|error| {
            errors.push(OTHER_RESULTS.because(error));
            begun.clone()
        });
        let mut delivered: HashMap<String, CellResult> =
            merged.cells.drain(..).map(|cell| (cell.id.clone(), cell)).collect();
        let settle = |cell: &Cell| {
            let id = cell.labels.id();
            let (result, loss) = (delivered.remove(&id), losses.get(&id));
            let mut result = result.or_else(|| loss.map(|_| build::unbuilt(cell, None)))?;
            if let Some(loss) = loss {
                result.give_up(loss);
            }
            Some(result)
        };
        let cells: Vec<CellResult> = planned.iter().filter_map(settle).collect();
        errors.append(&mut merged.errors);
        let partial = cells.len() < planned.len();
        Results { cells, errors, partial, request: begun.request, ..merged }
    }
}
