//! Puts a matrix together from the defaults, a file, one of its profiles and the flags.

use std::path::{Path, PathBuf};

use super::{
    MAX_CELLS, Matrix, Overrides,
    layer::{Document, Layer, ROW_KEYS, Row},
    too_many_cells,
};
use crate::{
    gpu::GpuChoice,
    input::{self, InputError, Node, Source},
    probe::Catalog,
    results::{Axis, Request},
};

const BUILT_IN: &str = include_str!("../../matrix.yaml");
const DEFAULTS: &str = include_str!("defaults.yaml");
const FILE_NAMES: [&str; 2] = ["matrix.yaml", "matrix.yml"];

impl Matrix {
    /// Reads `file`, or else the current folder's matrix, or else the built-in one. Writes nothing.
    pub fn read(
        file: Option<&Path>,
        overrides: &Overrides,
        cache: &Path,
    ) -> Result<Self, InputError> {
        let here = std::env::current_dir()
            .map_err(|error| InputError(format!("the current folder: {error}")))?;
        let catalog = Catalog::new(cache);
        let parse = |text: &str, name: &str, folder: &Path| {
            Document::read(&Node::from_yaml(text, &Source::new(name, folder))?, &catalog)
        };
        let built_in = || parse(BUILT_IN, "the built-in matrix", &here);

        let file = if overrides.built_in { None } else { find(file)? };
        let folder =
            file.as_deref().and_then(Path::parent).map_or(here.clone(), |parent| here.join(parent));
        let folder: PathBuf = folder.components().collect();
        let text = file.as_deref().map(input::read_text).transpose()?;
        let document = match file.as_ref().zip(text.as_ref()) {
            Some((file, text)) => parse(text, &file.display().to_string(), &folder)?,
            None => built_in()?,
        };
        let defaults = parse(DEFAULTS, "the defaults", &here)?.top;
        let top = document.top.over(&defaults);
        let (profile, layer) = match &overrides.profile {
            Some(name) => {
                let (name, profile) = profile(name, &document, built_in()?)?;
                check_effect(&name, &profile, &top)?;
                (Some(name), profile.over(&top))
            }
            None => (None, top.clone()),
        };

        let layers = [&layer, &top].into_iter().chain(document.profiles.values());
        let mut known: Vec<&Row> = layers.flat_map(Layer::all_axes).collect();
        // `--variant default` is always there to be had.
        let plain = Row { variants: defaults.axes.variants, ..Row::default() };
        let elsewhere = [&known[..], &[&plain]].concat();
        let rows = rows(&layer, |row| overrides.applied_to(row, &elsewhere, &catalog, &here))?;
        known.extend(&rows);
        check_labels(&document, &known)?;

        let mut checks = [layer.checks.unwrap_or_default(), overrides.checks.clone()].concat();
        checks.sort();
        checks.dedup();
        let request = Request {
            profile,
            strict: overrides.strict || layer.strict == Some(true),
            build_only: rows.iter().all(|row| row.gpu == Some(GpuChoice::None)),
            checks,
            shard: overrides.shard,
            overridden: overrides.axes(),
            gpus_named: matches!(overrides.gpu, Some(GpuChoice::Named(_))),
            matrix: text.or_else(|| Some(BUILT_IN.to_owned())),
            ..Request::default()
        };
        Ok(Self {
            has_file: file.is_some(),
            locked: layer.locked == Some(true),
            exclude: layer.exclude.unwrap_or_default(),
            expect: layer.expect.unwrap_or_default(),
            folder,
            rows,
            request,
            catalog,
        })
    }
}

/// `named` may be a folder that holds a matrix.
fn find(named: Option<&Path>) -> Result<Option<PathBuf>, InputError> {
    let within = |folder: &Path| {
        // A broken link is a matrix that cannot be read, and no reason to use the built-in one.
        FILE_NAMES
            .map(|name| folder.join(name))
            .into_iter()
            .find(|file| file.symlink_metadata().is_ok())
    };
    match named {
        None => Ok(within(Path::new(""))),
        Some(folder) if folder.is_dir() => within(folder)
            .map(Some)
            .ok_or_else(|| InputError(format!("{} holds no matrix.yaml", folder.display()))),
        Some(file) => Ok(Some(file.to_owned())),
    }
}

/// A built-in profile lends a user's file its demands, and leaves the file's axes as they are.
fn profile(
    name: &str,
    document: &Document,
    built_in: Document,
) -> Result<(String, Layer), InputError> {
    let find = |document: &Document| {
        let loose = || document.profiles.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let (name, layer) = document.profiles.get_key_value(name).or_else(loose)?;
        Some((name.clone(), layer.clone()))
    };
    let demands = |(name, layer): (String, Layer)| {
        let names_gpus = matches!(document.top.axes.gpu, Some(GpuChoice::Named(_)));
        let axes = Row { gpu: layer.axes.gpu.clone().filter(|_| !names_gpus), ..Row::default() };
        (name, Layer { axes, ..layer })
    };
    find(document).or_else(|| find(&built_in).map(demands)).ok_or_else(|| {
        let flag = Node::from_flag(name, &Source::new("--profile", Path::new("")));
        let known = document.profiles.keys().chain(built_in.profiles.keys());
        flag.place.unknown("profile", name, known.map(String::as_str))
    })
}

/// A row's own values win, so the top level's rows could leave a profile's values untried.
fn check_effect(name: &str, profile: &Layer, top: &Layer) -> Result<(), InputError> {
    let inherited = top.rows.as_ref().filter(|rows| profile.rows.is_none() && !rows.is_empty());
    let Some(rows) = inherited else { return Ok(()) };
    for (&axis, key) in Axis::ALL.iter().zip(ROW_KEYS) {
        let sets = |row: &Row| !row.names(axis).is_empty();
        if sets(&profile.axes) && rows.iter().all(sets) {
            return Err(InputError(format!(
                "no cell would have the `{key}` of the profile `{name}`, since each of the \
                 matrix's `rows` has its own: give the profile other `rows`, or `rows: []`"
            )));
        }
    }
    Ok(())
}

fn check_labels(document: &Document, known: &[&Row]) -> Result<(), InputError> {
    for &axis in Axis::ALL {
        let names: Vec<_> = known.iter().flat_map(|row| row.names(axis)).collect();
        for selector in document.layers().flat_map(Layer::selectors) {
            selector.check(axis, &names)?;
        }
    }
    Ok(())
}

fn rows(
    layer: &Layer,
    with_flags: impl Fn(&Row) -> Result<Row, InputError>,
) -> Result<Vec<Row>, InputError> {
    let whole = [Row::default()];
    let rows = layer.rows.as_deref().filter(|rows| !rows.is_empty()).unwrap_or(&whole);
    let mut size = 0usize;
    let complete = |row: &Row| {
        // `--gpu` says where to run, and does not start a row that is there only to be built.
        let unrun = row.gpu.clone().filter(|gpu| *gpu == GpuChoice::None);
        let mut row = with_flags(&row.over(&layer.axes))?;
        row.gpu = unrun.or(row.gpu);
        size = size.saturating_add(row.size());
        if size > MAX_CELLS { Err(too_many_cells()) } else { Ok(row) }
    };
    rows.iter().map(complete).collect()
}
