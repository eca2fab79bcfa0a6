//! From rows to cells: their union, less what is excluded, each with the rules that select it.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet, btree_map::Entry},
    sync::Arc,
};

use indexmap::{IndexMap, IndexSet};

use super::{
    Cell, MAX_CELLS,
    layer::Row,
    selector::{Rule, Selector},
    too_many_cells,
};
use crate::{
    gpu::GpuChoice,
    input::InputError,
    results::{Axis, Labels, Named},
};

/// Outermost first, so that cells which share steps are neighbours.
pub const ORDER: [Axis; 5] = [Axis::Toolkit, Axis::Host, Axis::Variant, Axis::Archs, Axis::Probe];

/// An index for each axis of [`ORDER`].
type Point = [usize; 5];

pub struct Product {
    pub cells: Vec<Cell>,
    pub excluded: Vec<String>,
    pub named: Vec<Named>,
    pub idle_rules: BTreeSet<u64>,
}

/// For each axis of a row, which of its values a selector admits.
struct Mask([Vec<bool>; 5]);

impl Mask {
    fn new(selector: &Selector, row: &Row) -> Self {
        Self(
            ORDER.map(|axis| {
                row.names(axis).iter().map(|name| selector.admits(axis, name)).collect()
            }),
        )
    }

    fn covers(&self, point: Point) -> bool {
        (0..point.len()).all(|axis| self.0[axis][point[axis]])
    }
}

fn points(lengths: Point) -> impl Iterator<Item = Point> {
    (0..lengths.iter().product()).map(move |mut rest: usize| {
        let mut point = lengths;
        for index in point.iter_mut().rev() {
            (*index, rest) = (rest % *index, rest / *index);
        }
        point
    })
}

pub fn of(rows: &[Row], exclude: &[Selector], expect: &[Rule]) -> Result<Product, InputError> {
    if rows.iter().map(Row::size).fold(0, usize::saturating_add) > MAX_CELLS {
        return Err(too_many_cells());
    }
    let mut labels: [IndexSet<&str>; 5] = Default::default();
    let mut cells: BTreeMap<Point, (&Row, Point, Cell)> = BTreeMap::new();
    let mut excluded = IndexSet::new();
    let mut named: IndexMap<(Axis, &str), IndexSet<&str>> = IndexMap::new();
    let mut is_idle = vec![true; expect.len()];
    for row in rows {
        let names = ORDER.map(|axis| row.names(axis));
        let ranks: [Vec<usize>; 5] = std::array::from_fn(|axis| {
            names[axis].iter().map(|name| labels[axis].insert_full(&name.label).0).collect()
        });
        let exclude: Vec<Mask> = exclude.iter().map(|selector| Mask::new(selector, row)).collect();
        let masks: Vec<Mask> = expect.iter().map(|rule| Mask::new(&rule.selector, row)).collect();
        let mut options = vec![vec![None; row.probes.len()]; row.variants.len()];
        let mut used = names.each_ref().map(|names| vec![false; names.len()]);
        for point in points(names.each_ref().map(Vec::len)) {
            let [toolkit, host, variant, archs, probe] = point;
            let label = |axis: usize| names[axis][point[axis]].label.clone();
            let labels = Labels {
                toolkit: label(0),
                host: label(1),
                variant: label(2),
                archs: label(3),
                probe: label(4),
            };
            if exclude.iter().any(|mask| mask.covers(point)) {
                excluded.insert(labels.id());
                continue;
            }
            (0..point.len()).for_each(|axis| used[axis][point[axis]] = true);
            let gpu = row.gpu.clone().unwrap_or_default();
            match cells.entry(std::array::from_fn(|axis| ranks[axis][point[axis]])) {
                Entry::Occupied(mut entry) => {
                    let (first_row, first_point, cell) = entry.get_mut();
                    check_alike((first_row, *first_point), (row, point))?;
                    cell.gpu = both(&cell.gpu, &gpu);
                }
                Entry::Vacant(entry) => {
                    let merge = || {
                        Arc::new(row.variants[variant].item.with(&row.probes[probe].item.options))
                    };
                    let rules =
                        Vec::from_iter((0..masks.len()).filter(|&at| masks[at].covers(point)));
                    judging(&rules, expect).for_each(|rule| is_idle[rule] = false);
                    let cell = Cell {
                        labels,
                        toolkit: row.toolkits[toolkit].item.clone(),
                        host: row.hosts[host].item.clone(),
                        archs: row.archs[archs].item.clone(),
                        typed_archs: row.archs[archs].name.as_typed().to_owned(),
                        options: options[variant][probe].get_or_insert_with(merge).clone(),
                        probe: row.probes[probe].item.clone(),
                        gpu,
                        expect: rules.iter().map(|&at| expect[at].expectation.clone()).collect(),
                    };
                    entry.insert((row, point, cell));
                }
            }
        }
        for ((axis, names), used) in ORDER.into_iter().zip(names).zip(used) {
            for (name, _) in names.into_iter().zip(used).filter(|(_, used)| *used) {
                named.entry((axis, &name.entry)).or_default().insert(&name.label);
            }
        }
    }
    let cells: Vec<Cell> = cells.into_values().map(|(.., cell)| cell).collect();
    if cells.is_empty() {
        return Err(InputError(format!(
            "no cell is left: `exclude` leaves out all {}",
            excluded.len()
        )));
    }
    if labels.iter().filter(|labels| labels.iter().any(|label| label.contains('/'))).count() > 1 {
        check_ids(&cells)?;
    }
    let named = named.into_iter().map(|((axis, name), labels)| Named {
        axis,
        name: name.to_owned(),
        labels: labels.into_iter().map(str::to_owned).collect(),
    });
    let idle = expect.iter().zip(is_idle).filter(|(_, is_idle)| *is_idle);
    let idle_rules = idle.map(|(rule, _)| rule.line).collect();
    Ok(Product {
        cells,
        excluded: excluded.into_iter().collect(),
        named: named.collect(),
        idle_rules,
    })
}

/// Of the rules that select one cell, those that no later one always overrules. A rule does not
/// overrule on GPUs that it leaves out, nor, unless it names a probe, where `needs` are not met.
fn judging<'a>(selecting: &'a [usize], rules: &'a [Rule]) -> impl Iterator<Item = usize> + 'a {
    let mut later_names_probe = None;
    selecting.iter().rev().copied().filter(move |&at| {
        let rule = &rules[at].expectation;
        let is_heard = later_names_probe < Some(rule.names_probe);
        if is_heard && rule.gpu.is_empty() {
            later_names_probe = Some(rule.names_probe);
        }
        is_heard
    })
}

/// A cell of two rows runs on the GPUs of each.
fn both(first: &GpuChoice, second: &GpuChoice) -> GpuChoice {
    match (first, second) {
        _ if first == second => first.clone(),
        (GpuChoice::None, other) | (other, GpuChoice::None) => other.clone(),
        (GpuChoice::Named(first), GpuChoice::Named(second)) => {
            let names: IndexSet<String> = first.iter().chain(second).cloned().collect();
            GpuChoice::Named(Vec::from_iter(names))
        }
        _ => GpuChoice::All,
    }
}

/// Two rows that give one id must mean the same cell by it.
fn check_alike(
    (first, at): (&Row, Point),
    (second, point): (&Row, Point),
) -> Result<(), InputError> {
    first.toolkits[at[0]].agrees_with(&second.toolkits[point[0]])?;
    first.hosts[at[1]].agrees_with(&second.hosts[point[1]])?;
    first.variants[at[2]].agrees_with(&second.variants[point[2]])?;
    first.archs[at[3]].agrees_with(&second.archs[point[3]])?;
    first.probes[at[4]].agrees_with(&second.probes[point[4]])
}

/// An id joins labels with `/`, so `a/b` and `c` would give the id of `a` and `b/c`.
fn check_ids(cells: &[Cell]) -> Result<(), InputError> {
    let mut ids = HashSet::new();
    match cells.iter().map(|cell| cell.labels.id()).find_map(|id| ids.replace(id)) {
        Some(id) => {
            Err(InputError(format!("two cells would have the id {id}: use labels without `/`")))
        }
        None => Ok(()),
    }
}
