//! Holds each GPU against those of the same model.

use std::collections::{BTreeMap, HashMap};

use super::{Audit, Check, GpuAudit, Item, Topic};
use crate::{cuda::status::Status, results::statistics::Sorted};

/// The share by which a figure must be below the median of like GPUs to be an outlier.
pub const OUTLIER_MARGIN: f64 = 0.05;

pub struct Fleet<'a> {
    pub models: BTreeMap<&'a str, Vec<&'a GpuAudit>>,
    medians: HashMap<(&'a str, Topic), f64>,
}

/// An item of the inventory on which like GPUs disagree.
pub struct Drift<'a> {
    pub model: &'a str,
    pub item: Item,
    /// Each value with the GPUs that have it, the most common first.
    pub values: Vec<(&'a str, Vec<&'a GpuAudit>)>,
}

impl<'a> Fleet<'a> {
    pub fn of(audit: &'a Audit) -> Self {
        let mut models: BTreeMap<&str, Vec<&GpuAudit>> = BTreeMap::new();
        let mut figures: HashMap<(&str, Topic), Vec<f64>> = HashMap::new();
        for gpu in &audit.gpus {
            models.entry(&gpu.model).or_default().push(gpu);
            for check in &gpu.checks {
                figures.entry((&gpu.model, check.name)).or_default().extend(sound_value(check));
            }
        }
        let medians = figures.into_iter().filter(|(_, values)| values.len() > 1);
        let median = |(key, values)| Some((key, Sorted::new(values).quantile(0.5)?));
        Self { models, medians: medians.filter_map(median).collect() }
    }

    /// Over the GPUs of a model in which the check found no fault, where there are several.
    pub fn median(&self, model: &str, topic: Topic) -> Option<f64> {
        self.medians.get(&(model, topic)).copied()
    }

    /// For a check that is an outlier, the median that it falls short of.
    pub fn shortfall(&self, gpu: &GpuAudit, check: &Check) -> Option<f64> {
        let value = sound_value(check).filter(|_| check.name.is_compared())?;
        let median = self.median(&gpu.model, check.name)?;
        (value < median * (1.0 - OUTLIER_MARGIN)).then_some(median)
    }

    /// The values that the GPUs of a model have for an item, the most common first.
    pub fn values(&self, model: &str, item: Item) -> Vec<(&'a str, Vec<&'a GpuAudit>)> {
        let mut values: BTreeMap<&str, Vec<&GpuAudit>> = BTreeMap::new();
        for &gpu in self.models.get(model).into_iter().flatten() {
            if let Some(value) = gpu.inventory.get(&item) {
                values.entry(value).or_default().push(gpu);
            }
        }
        let mut values = Vec::from_iter(values);
        values.sort_by_key(|(_, gpus)| std::cmp::Reverse(gpus.len()));
        values
    }

    pub fn drift(&self) -> Vec<Drift<'a>> {
        let of_model = |&model: &&'a str| {
            let items = Item::ALL.iter().filter(|item| item.can_drift());
            items.map(move |&item| Drift { model, item, values: self.values(model, item) })
        };
        self.models.keys().flat_map(of_model).filter(|drift| drift.values.len() > 1).collect()
    }
}

/// The figure of a check that found no fault. A skipped one has a figure where no NVLink is active.
fn sound_value(check: &Check) -> Option<f64> {
    check.figure.as_ref().filter(|_| check.status > Status::Failed).map(|figure| figure.value)
}
