//! Chooses the toolchains of a draft: this machine's own where they serve, and else versions.

use std::collections::BTreeSet;

use super::{Findings, row::Probe};
use crate::{
    cuda::{
        arch::{Arch, ArchList, Code},
        configuration::Configuration,
        options::Compiler,
        prediction::{self, Host, Limits},
        version::{Family, Version},
    },
    results::Gpu,
    toolchain::survey::Survey,
};

const TOOLKITS: &[[u32; 2]] = &[[12, 4], [12, 9], [13, 0]];
/// For nvcc, and for a project that clang compiles.
const HOSTS: [(Family, u32); 2] = [(Family::Gcc, 13), (Family::Clang, 18)];
const COMMON_ARCHS: &str = "75-real;80-real;90";

/// What a machine has that works.
#[derive(Default)]
pub struct Machine {
    toolkits: Vec<Tool<Limits>>,
    hosts: Vec<Tool<Host>>,
    gpus: Vec<Gpu>,
    broken: Vec<String>,
}

#[derive(Clone)]
struct Tool<T> {
    label: String,
    /// `None` for a version, which is its own label.
    path: Option<String>,
    known: T,
}

/// The values of an axis, and the comment that explains them.
pub struct Axis {
    pub values: Vec<(String, Option<String>)>,
    pub comments: Vec<String>,
}

pub struct Choice {
    pub toolkits: Axis,
    pub hosts: Axis,
    pub archs_comment: &'static str,
}

impl Machine {
    pub fn new(survey: Survey, gpus: Vec<Gpu>) -> Self {
        let mut machine = Self { gpus, ..Self::default() };
        for found in survey.toolkits {
            let path = found.nvcc.display().to_string();
            match (found.broken, found.version.as_ref().and_then(Limits::of)) {
                (None, Some(limits)) => {
                    let (archs, hosts) = (limits.archs.clone(), &found.host_limits);
                    let limits = limits.as_installed(&archs, hosts.newest_gcc, hosts.newest_clang);
                    let (major, minor) = limits.toolkit.release();
                    add(&mut machine.toolkits, format!("{major}.{minor}"), path, limits);
                }
                (why, _) => machine.broken.push(format!(
                    "Left out: {path}, as {}.",
                    why.as_deref().unwrap_or("it is too old")
                )),
            }
        }
        for found in survey.hosts.into_iter().filter(|it| it.broken.is_none()) {
            if let Some((family, version)) = found.family.zip(found.version) {
                let (name, path) =
                    (format!("{family}-{}", version.major()), found.path.display().to_string());
                add(&mut machine.hosts, name, path, Host::new(family, &version));
            }
        }
        machine
    }

    /// Also gives an arch list to the rows that have none.
    pub(super) fn choose(&self, findings: &mut Findings) -> Choice {
        let mut archs_comment = "The arch list of the project's build files.";
        let toolkits = installable(findings.toolkit.as_ref());
        drop_lost_archs(findings, &Vec::from_iter(self.toolkits.iter().chain(&toolkits)));
        for row in &mut findings.rows {
            let archs = &mut row.configuration.archs;
            row.doubts_archs &= matches!(row.probes[..], [Probe::Project(_)]);
            if row.doubts_archs {
                archs_comment =
                    "`project` leaves the arch list to the project. Replace it to try others.";
            } else if archs.is_left_to_project() || archs.has_native() && self.gpus.is_empty() {
                (*archs, archs_comment) = self.default_archs();
            }
        }
        let wanted: Vec<&Configuration> =
            findings.rows.iter().map(|row| &row.configuration).collect();
        let uses_clang = wanted.iter().any(|it| it.options.compiler() == Compiler::Clang);
        let (family, usual) = HOSTS[usize::from(uses_clang)];
        // The project's own toolkit may be older than the usual host.
        let limits = toolkits.iter().filter(|_| !uses_clang).map(|it| it.known.newest_gcc);
        let major = limits.fold(usual, u32::min);
        let host = Tool {
            label: format!("{family}-{major}"),
            path: None,
            known: Host::new(family, &Version::new(&[major])),
        };
        let hosts = [host];

        let pairings =
            [(&self.toolkits[..], &self.hosts[..]), (&self.toolkits, &hosts), (&toolkits, &hosts)];
        let serves = |(toolkits, hosts): &(&[Tool<Limits>], &[Tool<Host>])| {
            toolkits.iter().any(|toolkit| {
                hosts.iter().any(|host| self.refusal(toolkit, host, &wanted).is_none())
            })
        };
        let (toolkits, hosts) = pairings.into_iter().find(serves).unwrap_or((&toolkits, &hosts));
        let own = self.toolkits.iter().filter(|_| toolkits.iter().all(|it| it.path.is_none()));
        let mut comments = self.broken.clone();
        let mut kept = Vec::new();
        for toolkit in own.chain(toolkits) {
            match hosts
                .iter()
                .map(|host| self.refusal(toolkit, host, &wanted))
                .collect::<Option<Vec<_>>>()
            {
                Some(reasons) => comments
                    .push(format!("{} is predicted not to serve: {}.", toolkit.label, reasons[0])),
                None => kept.push(toolkit),
            }
        }
        if kept.is_empty() {
            kept.extend(toolkits);
        }
        let takes = |host: &&Tool<Host>| {
            hosts.len() == 1 || kept.iter().any(|it| self.refusal(it, host, &wanted).is_none())
        };
        let hosts = axis(
            hosts.iter().filter(takes).collect(),
            "host compilers",
            "gcc-11 or clang-18",
            Vec::new(),
        );
        Choice {
            toolkits: axis(kept, "toolkits", "12.6, 13.x or latest", comments),
            hosts,
            archs_comment,
        }
    }

    fn default_archs(&self) -> (ArchList, &'static str) {
        let mut archs: Vec<_> = self.gpus.iter().map(|gpu| gpu.arch).collect();
        archs.sort();
        archs.dedup();
        let Some(&newest) = archs.last() else {
            let common = COMMON_ARCHS.parse().unwrap_or_default();
            return (common, "Machine code for Turing to Hopper, and PTX for later GPUs.");
        };
        let machine_code = archs.iter().map(|&arch| (arch, Code::Machine(arch)));
        let list = ArchList::of_pieces(machine_code.chain([(newest, Code::Ptx(newest))]));
        (list, "Machine code for this machine's GPUs, and PTX for later ones.")
    }

    /// Why a pair is predicted to build nothing that is wanted, or not to run here.
    fn refusal(
        &self,
        toolkit: &Tool<Limits>,
        host: &Tool<Host>,
        wanted: &[&Configuration],
    ) -> Option<String> {
        let limits = &toolkit.known;
        let builds =
            wanted.iter().map(|it| prediction::build(limits, host.known, &it.archs, &it.options));
        let runs = self.gpus.iter().map(|gpu| {
            prediction::run(&limits.toolkit, &[Code::Machine(gpu.arch)], gpu.arch, Some(&gpu.cuda))
        });
        builds
            .reduce(|first, next| next.or(first))
            .into_iter()
            .chain(runs)
            .find_map(Result::err)
            .map(|problem| problem.message)
    }
}

/// Takes the archs that no toolkit has any more out of the lists that cuprobe itself builds with.
fn drop_lost_archs(findings: &mut Findings, toolkits: &[&Tool<Limits>]) {
    let oldest = toolkits.iter().flat_map(|it| &it.known.archs).map(|arch| arch.number).min();
    let is_lost = |(from, _): &(Arch, Code)| Some(from.number) < oldest;
    let mut lost = BTreeSet::new();
    for row in findings.rows.iter_mut().filter(|it| !matches!(it.probes[..], [Probe::Project(_)])) {
        let (gone, kept): (Vec<_>, Vec<_>) =
            row.configuration.archs.pieces(&[]).into_iter().partition(is_lost);
        if !gone.is_empty() {
            lost.extend(gone.iter().map(|(_, code)| code.to_string()));
            row.configuration.archs = ArchList::of_pieces(kept);
        }
    }
    if !lost.is_empty() {
        let names = Vec::from_iter(lost).join(", ");
        findings
            .unread
            .entry(format!("the archs {names}: no toolkit here has them any more"))
            .or_default();
    }
}

/// Labels a tool as `installed` does.
fn add<T>(tools: &mut Vec<Tool<T>>, name: String, path: String, known: T) {
    let label =
        Some(format!("installed-{name}")).filter(|label| tools.iter().all(|it| it.label != *label));
    tools.push(Tool { label: label.unwrap_or(path.clone()), path: Some(path), known });
}

/// The usual releases, and the project's own if it can be installed.
fn installable(own: Option<&Version>) -> Vec<Tool<Limits>> {
    let own = own.filter(|it| it.major() >= 12).cloned();
    let versions = BTreeSet::from_iter(TOOLKITS.iter().map(|it| Version::new(it)).chain(own));
    let tool = |version: Version| {
        Some(Tool { label: version.to_string(), path: None, known: Limits::of(&version)? })
    };
    versions.into_iter().filter_map(tool).collect()
}

fn axis<T>(tools: Vec<&Tool<T>>, kind: &str, examples: &str, mut comments: Vec<String>) -> Axis {
    let about = match tools.iter().any(|tool| tool.path.is_some()) {
        true => {
            format!("This machine's {kind}. Versions such as {examples} are installed on demand.")
        }
        false => format!("These {kind} are installed on demand, as are {examples}."),
    };
    comments.insert(0, about);
    Axis {
        values: tools.iter().map(|tool| (tool.label.clone(), tool.path.clone())).collect(),
        comments,
    }
}
