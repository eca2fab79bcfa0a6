//! The entries of `exclude` and `expect`.

use super::{axis::Name, pattern::Pattern};
use crate::{
    cuda::{
        arch::Arch,
        diagnosis::CAUSES,
        status::{Cause, Status},
    },
    input::{Field, InputError, Node},
    results::{Axis, Expectation},
};

/// What an `expect` rule takes beside axes.
pub const RULE_KEYS: &[&str] = &["gpu", "status", "cause", "reason"];

/// Chooses the cells that match on every axis that it names.
#[derive(Clone, Debug, Default)]
pub struct Selector(Vec<(Axis, Vec<(Pattern, Node)>)>);

#[derive(Clone, Debug)]
pub struct Rule {
    pub selector: Selector,
    pub expectation: Expectation,
    /// Of the matrix file.
    pub line: u64,
}

impl Selector {
    pub fn read(node: &Node) -> Result<Self, InputError> {
        let mut selector = Self::default();
        node.fields()?.iter().try_for_each(|field| selector.add(field, &[]))?;
        if selector.0.is_empty() {
            return Err(node.expected("a selector such as `{host: clang-18}`"));
        }
        Ok(selector)
    }

    fn add(&mut self, field: &Field, other_keys: &[&str]) -> Result<(), InputError> {
        let axis = Axis::from_word(&field.name)
            .ok_or_else(|| field.unknown("key", Axis::WORDS.iter().chain(other_keys).copied()))?;
        let pattern = |item: &Node| {
            let pattern =
                Pattern::parse(axis, &item.label()?).map_err(|error| item.error(error))?;
            Ok((pattern, item.clone()))
        };
        self.0.push((axis, field.filled(field.value.each(pattern)?)?));
        Ok(())
    }

    fn patterns(&self, axis: Axis) -> Option<&[(Pattern, Node)]> {
        self.0.iter().find(|(named, _)| *named == axis).map(|(_, patterns)| &patterns[..])
    }

    pub fn admits(&self, axis: Axis, name: &Name) -> bool {
        self.patterns(axis)
            .is_none_or(|patterns| patterns.iter().any(|(pattern, _)| pattern.matches(name)))
    }

    /// Whether it can tell this axis's values apart only by their versions.
    pub fn needs_versions(&self, axis: Axis) -> bool {
        self.patterns(axis).unwrap_or_default().iter().any(|(pattern, _)| pattern.needs_version())
    }

    /// A value that can match none of `names` is a slip, which would silently select nothing.
    pub fn check(&self, axis: Axis, names: &[&Name]) -> Result<(), InputError> {
        for (pattern, typed) in self.patterns(axis).unwrap_or_default() {
            if !names.iter().any(|name| pattern.can_match(name)) {
                let valid = names.iter().flat_map(|name| name.words());
                return Err(typed.place.unknown(axis.word(), typed.text()?, valid));
            }
        }
        Ok(())
    }
}

impl Rule {
    pub fn read(node: &Node) -> Result<Self, InputError> {
        let mut selector = Selector::default();
        let (mut status, mut cause, mut reason, mut gpu) =
            (Vec::new(), Vec::new(), None, Vec::new());
        for field in node.fields()? {
            match field.name.as_str() {
                "status" => status = field.value.each(read_status)?,
                "cause" => cause = field.filled(field.value.each(read_cause)?)?,
                "reason" => reason = Some(field.value.text()?.to_owned()),
                "gpu" => gpu = field.filled(field.value.each(gpu_pattern)?)?,
                _ => selector.add(&field, RULE_KEYS)?,
            }
        }
        if status.is_empty() {
            return Err(node.error("this rule needs a `status`"));
        }
        let names_probe = selector.patterns(Axis::Probe).is_some();
        let expectation = Expectation { status, cause, reason, gpu, names_probe };
        Ok(Self { selector, expectation, line: node.place.line() })
    }
}

/// An arch in any spelling becomes `sm_90`. Anything else is a model, as `4090` is.
fn gpu_pattern(node: &Node) -> Result<String, InputError> {
    let text = node.text()?;
    Ok(Arch::spelled(text).map_or_else(|_| text.to_owned(), |arch| format!("sm_{}", arch.number)))
}

fn read_status(node: &Node) -> Result<Status, InputError> {
    Ok(Status::ALL[node.position_in("status", Status::WORDS)?])
}

fn read_cause(node: &Node) -> Result<Cause, InputError> {
    let names: Vec<&str> = CAUSES.iter().map(|row| row.name).collect();
    Ok(Cause::named(names[node.position_in("cause", &names)?]))
}
