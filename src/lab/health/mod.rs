//! The health rules. Each is a pure function of a GPU's readings.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use nvml_wrapper::bitmasks::device::ThrottleReasons;

use super::{
    finding::{self, Finding},
    readings::{Counters, Occupancy, Reading, Readings, Sample, Unread},
};
use crate::{
    cuda::status::Status,
    results::audit::{Check, Topic},
};

type Rule = fn(&Readings) -> Reading<Finding>;

const RULES: [(Topic, Rule); 10] = [
    (Topic::Idle, |readings| idle(&readings.occupancy)),
    (Topic::Ecc, ecc),
    (Topic::RetiredPages, retired_pages),
    (Topic::RowRemapping, row_remapping),
    (Topic::PcieLink, pcie_link),
    (Topic::PcieReplays, pcie_replays),
    (Topic::Nvlink, nvlink),
    (Topic::Xid, xid),
    (Topic::Throttling, throttling),
    (Topic::Temperature, temperature),
];

/// More than the driver keeps for itself.
const IDLE_MIB: u64 = 1024;
const MOST_CORRECTED_ERRORS: u64 = 10;
/// The table has room for 64.
const MOST_RETIRED_PAGES: usize = 62;
const MOST_PCIE_REPLAYS: u64 = 80;
/// NVML may report a slowdown for a moment while the clocks change.
const SAMPLES_OF_A_SLOWDOWN: usize = 3;

const RESET: &str = "Drain the node and reset the GPU. If it comes back, have the GPU replaced.";
const REPLACE: &str = "Take the GPU out of service and have it replaced.";
const RESEAT: &str =
    "Reseat the GPU and its riser or cable, and check the slot's lanes and BIOS settings.";
const COOL: &str = "Check the fans, the airflow or coolant, and the heat sink's seating.";
const POWER: &str = "Check the power supplies and the GPU's power cables, and then its cooling.";

/// The first row that applies names the slowdown: `HW_SLOWDOWN` comes with the two before it.
const SLOWDOWNS: [(ThrottleReasons, &str, &str); 4] = [
    (ThrottleReasons::HW_THERMAL_SLOWDOWN, "a hardware thermal slowdown", COOL),
    (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "the power brake", POWER),
    (ThrottleReasons::HW_SLOWDOWN, "a hardware slowdown", POWER),
    (ThrottleReasons::SW_THERMAL_SLOWDOWN, "a thermal slowdown", COOL),
];

const XIDS: [(&[u64], &str, &str); 5] = [
    (
        &[79],
        "the GPU fell off the bus",
        "Power-cycle the node, and check the GPU's seating and power.",
    ),
    (&[64], "a memory row or page could not be retired", REPLACE),
    (&[48, 63, 92, 94, 95], "a memory error", RESET),
    (&[74], "an NVLink error", "Reset the GPUs, and check the NVLink bridges or the baseboard."),
    (&[119, 120], "the GPU's firmware did not answer", RESET),
];

pub fn checks(readings: &Readings) -> Vec<Check> {
    RULES.iter().map(|&(topic, rule)| finding::check(topic, rule(readings))).collect()
}

/// Where NVML cannot tell, a GPU is taken to be free.
pub fn may_be_loaded(occupancy: &Reading<Occupancy>) -> bool {
    finding::check(Topic::Idle, idle(occupancy)).status != Status::Error
}

fn idle(occupancy: &Reading<Occupancy>) -> Reading<Finding> {
    let Occupancy { compute_processes, graphics_processes, used_mib, utilization } =
        occupancy.clone()?;
    // A container hides others' processes, a desktop holds memory, and ECC scrubbing looks like work.
    let is_working = utilization.is_some_and(|percent| percent >= 50);
    let has_hidden_user = used_mib > IDLE_MIB && (graphics_processes == 0 || is_working);
    let user = match compute_processes {
        Ok(1..) => "another process",
        _ if has_hidden_user => "a process that NVML does not list",
        listed => return listed.map(|_| Finding::well("no other process")),
    };
    Ok(Finding::unknown(
        format!("the GPU is in use by {user}: {used_mib} MiB are taken"),
        "Audit it when it is free, or leave it out with `--gpu`. `nvidia-smi` lists its users.",
    ))
}

impl Readings {
    fn require_load(&self) -> Reading<()> {
        let reason = "it is judged under load, and the GPU was not loaded";
        if self.was_loaded { Ok(()) } else { Err(Unread::Unavailable(reason.to_owned())) }
    }

    fn growth(&self, counter: impl Fn(&Counters) -> &Reading<u64>) -> Reading<u64> {
        Ok(counter(&self.after).clone()?.saturating_sub(counter(&self.before).clone()?))
    }

    /// Never empty.
    fn samples<T>(&self, pick: impl Fn(&Sample) -> Option<Reading<T>>) -> Reading<Vec<T>> {
        self.require_load()?;
        let values = self.during.iter().filter_map(pick).collect::<Reading<Vec<T>>>()?;
        let none = || Unread::Unavailable("the load was too short to be sampled".to_owned());
        Some(values).filter(|values| !values.is_empty()).ok_or_else(none)
    }
}

fn ecc(readings: &Readings) -> Reading<Finding> {
    let uncorrected = readings.after.uncorrected_ecc.clone()?;
    if uncorrected > 0 {
        let message = format!("uncorrected errors since the driver was loaded: {uncorrected}");
        return Ok(Finding::sick(message, RESET));
    }
    let corrected = readings.growth(|counters| &counters.corrected_ecc)?;
    let message = format!("no uncorrected error, and {corrected} corrected during the audit");
    Ok(if corrected > MOST_CORRECTED_ERRORS {
        Finding::sick(message, RESET)
    } else {
        Finding::well(message)
    })
}

fn retired_pages(readings: &Readings) -> Reading<Finding> {
    let pages = readings.retired_pages.clone()?;
    let message = format!("{} retired", pages.count);
    Ok(match pages.pending {
        _ if pages.count > MOST_RETIRED_PAGES => {
            Finding::sick(message + ", and the table is full", REPLACE)
        }
        true => Finding::sick(message + ", and a retirement is pending", RESET),
        false => Finding::well(message),
    })
}

fn row_remapping(readings: &Readings) -> Reading<Finding> {
    let rows = readings.remapped_rows.clone()?;
    let message = format!("{} remapped", rows.count);
    Ok(match (rows.failed, rows.pending) {
        (true, _) => Finding::sick(message + ", and a remapping has failed", REPLACE),
        (_, true) => Finding::sick(message + ", and a remapping is pending", RESET),
        _ => Finding::well(message),
    })
}

/// An idle GPU slows its link down to save power, so only the samples of a working one count.
fn pcie_link(readings: &Readings) -> Reading<Finding> {
    let widest = readings.widest_link.clone()?;
    let mut links = readings.samples(|sample| sample.is_working.then(|| sample.link.clone()))?;
    links.sort();
    let usual = links[links.len() / 2];
    let message = format!("{usual} under load, of {widest}");
    let is_degraded = usual.generation < widest.generation || usual.width < widest.width;
    Ok(if is_degraded { Finding::sick(message, RESEAT) } else { Finding::well(message) })
}

fn pcie_replays(readings: &Readings) -> Reading<Finding> {
    let replays = readings.growth(|counters| &counters.pcie_replays)?;
    let message = format!("{replays} during the audit, of at most {MOST_PCIE_REPLAYS}");
    match replays > MOST_PCIE_REPLAYS {
        true => Ok(Finding::sick(message, RESEAT)),
        false => readings.require_load().map(|()| Finding::well(message)),
    }
}

/// How many links a GPU should have depends on its board, so the fleet judges their number, even 0.
fn nvlink(readings: &Readings) -> Reading<Finding> {
    let active = readings.active_nvlinks.clone()?;
    let finding = match readings.growth(|counters| &counters.nvlink_recoveries) {
        _ if active == 0 => Finding::skipped("no link is active"),
        Ok(0) => Finding::well("no link had to recover during the audit"),
        Ok(count) => Finding::sick(
            format!("link recoveries during the audit: {count}"),
            "Find the link with `nvidia-smi nvlink -e`, and check its bridge or the baseboard.",
        ),
        Err(Unread::Unavailable(_)) => Finding::well("links are up; their errors cannot be read"),
        Err(fault) => return Err(fault),
    };
    Ok(finding.showing(active, "links", None))
}

fn xid(readings: &Readings) -> Reading<Finding> {
    if readings.awaits_recovery && !readings.xids.as_ref().is_ok_and(|xids| !xids.is_empty()) {
        return Ok(Finding::sick("the driver asks for a reset after an earlier fault", RESET));
    }
    let xids = BTreeSet::from_iter(readings.xids.clone()?);
    if xids.is_empty() {
        return readings.require_load().map(|()| Finding::well("none during the audit"));
    }
    let known = XIDS.iter().find(|(numbers, ..)| numbers.iter().any(|xid| xids.contains(xid)));
    let numbers = Vec::from_iter(xids.iter().map(u64::to_string)).join(", ");
    let message = format!("Xid {numbers} during the audit");
    Ok(match known {
        Some((_, meaning, fix)) => Finding::sick(format!("{message}: {meaning}"), *fix),
        None => {
            Finding::sick(message, "Read the kernel's log, and NVIDIA's catalog of Xid errors.")
        }
    })
}

fn throttling(readings: &Readings) -> Reading<Finding> {
    let samples = readings.samples(|sample| Some(sample.slowdowns.clone()))?;
    let count = |reason| samples.iter().filter(|reasons| reasons.contains(reason)).count();
    for (reason, name, fix) in SLOWDOWNS {
        if count(reason) >= SAMPLES_OF_A_SLOWDOWN {
            let message = format!("{name} in {} of {} samples", count(reason), samples.len());
            return Ok(Finding::sick(message, fix));
        }
    }
    Ok(Finding::well(match count(ThrottleReasons::SW_POWER_CAP) {
        0 => "no slowdown",
        _ => "only the power cap, which is normal under load",
    }))
}

fn temperature(readings: &Readings) -> Reading<Finding> {
    let samples = readings.samples(|sample| Some(sample.temperature.clone()))?;
    let hottest = samples.into_iter().max().unwrap_or_default();
    let limit = readings.slowdown_temperature.clone().map_err(|unread| match unread {
        Unread::Unavailable(_) => {
            Unread::Unavailable(format!("{hottest} °C, and no limit is reported"))
        }
        fault => fault,
    })?;
    let finding = match hottest >= limit {
        true => {
            Finding::sick(format!("{hottest} °C, and the hardware slows down at {limit} °C"), COOL)
        }
        false => Finding::well("the highest during the audit"),
    };
    Ok(finding.showing(hottest, "°C", Some(limit.into())))
}
