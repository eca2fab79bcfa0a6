use super::*;
use crate::lab::readings::{Link, RemappedRows, RetiredPages};

const FULL_LINK: Link = Link { generation: 5, width: 16 };

fn sample(slowdowns: ThrottleReasons) -> Sample {
    Sample { is_working: true, slowdowns: Ok(slowdowns), temperature: Ok(70), link: Ok(FULL_LINK) }
}

/// With all that is harmless: old counts, a link that rests, a power cap and a moment's slowdown.
fn healthy() -> Readings {
    let counters = |corrected, replays| Counters {
        corrected_ecc: Ok(corrected),
        uncorrected_ecc: Ok(0),
        pcie_replays: Ok(replays),
        nvlink_recoveries: Ok(4),
    };
    let link = Ok(Link { generation: 1, width: 16 });
    let resting = Sample { is_working: false, link, ..sample(ThrottleReasons::GPU_IDLE) };
    let capped = sample(ThrottleReasons::SW_POWER_CAP);
    Readings {
        occupancy: Ok(Occupancy {
            compute_processes: Ok(0),
            graphics_processes: 0,
            used_mib: 1,
            utilization: Some(100),
        }),
        before: counters(500, 9000),
        during: [vec![resting; 30], vec![sample(ThrottleReasons::HW_SLOWDOWN)], vec![capped; 20]]
            .concat(),
        after: counters(501, 9002),
        xids: Ok(Vec::new()),
        awaits_recovery: false,
        retired_pages: Ok(RetiredPages { count: 3, pending: false }),
        remapped_rows: Ok(RemappedRows { count: 2, ..RemappedRows::default() }),
        widest_link: Ok(FULL_LINK),
        active_nvlinks: Ok(18),
        slowdown_temperature: Ok(89),
        was_loaded: true,
    }
}

fn not_passed(change: impl FnOnce(&mut Readings)) -> Vec<Check> {
    let mut readings = healthy();
    change(&mut readings);
    checks(&readings).into_iter().filter(|check| check.status != Status::Passed).collect()
}

fn slow_down(readings: &mut Readings, reasons: ThrottleReasons) {
    readings.during.extend(vec![sample(reasons); 3]);
}

fn degrade(readings: &mut Readings, generation: u32, width: u32) {
    readings.during[35..].iter_mut().for_each(|it| it.link = Ok(Link { generation, width }));
}

#[test]
fn a_healthy_gpu_passes_every_health_check() {
    assert_eq!(not_passed(|_| ()), []);
    let topics = Topic::ALL.iter().copied().filter(|topic| !topic.is_measurement());
    assert!(topics.eq(RULES.map(|(topic, _)| topic)));
}

#[test]
fn each_sickness_fails_its_own_check_and_says_what_to_do() {
    use ThrottleReasons as Why;
    type Sickness = fn(&mut Readings);
    let cases: [(Topic, Sickness, &str, &str); 18] = [
        (Topic::Ecc, |it| it.after.uncorrected_ecc = Ok(1), "uncorrected", RESET),
        (Topic::Ecc, |it| it.after.corrected_ecc = Ok(511), "11 corrected", RESET),
        (
            Topic::RetiredPages,
            |it| it.retired_pages.as_mut().unwrap().pending = true,
            "pending",
            RESET,
        ),
        (Topic::RetiredPages, |it| it.retired_pages.as_mut().unwrap().count = 63, "full", REPLACE),
        (
            Topic::RowRemapping,
            |it| it.remapped_rows.as_mut().unwrap().pending = true,
            "pending",
            RESET,
        ),
        (
            Topic::RowRemapping,
            |it| it.remapped_rows.as_mut().unwrap().failed = true,
            "failed",
            REPLACE,
        ),
        (Topic::PcieLink, |it| degrade(it, 5, 8), "Gen5 x8 under load, of Gen5 x16", RESEAT),
        (Topic::PcieLink, |it| degrade(it, 3, 16), "Gen3 x16", RESEAT),
        (Topic::PcieReplays, |it| it.after.pcie_replays = Ok(9081), "81 during", RESEAT),
        (Topic::Nvlink, |it| it.after.nvlink_recoveries = Ok(5), "recoveries", "bridge"),
        (
            Topic::Xid,
            |it| it.xids = Ok(vec![79, 45, 45]),
            "45, 79 during the audit: the GPU fell",
            "Power-cycle",
        ),
        (Topic::Xid, |it| it.xids = Ok(vec![999]), "Xid 999", "catalog"),
        (Topic::Xid, |it| it.awaits_recovery = true, "earlier fault", RESET),
        (
            Topic::Throttling,
            |it| slow_down(it, Why::SW_THERMAL_SLOWDOWN),
            "thermal slowdown in 3 of 54",
            COOL,
        ),
        (
            Topic::Throttling,
            |it| slow_down(it, Why::HW_SLOWDOWN | Why::HW_THERMAL_SLOWDOWN),
            "thermal",
            COOL,
        ),
        (Topic::Throttling, |it| slow_down(it, Why::HW_POWER_BRAKE_SLOWDOWN), "brake", POWER),
        (Topic::Throttling, |it| slow_down(it, Why::HW_SLOWDOWN), "hardware slowdown", POWER),
        (Topic::Temperature, |it| it.during[40].temperature = Ok(89), "89 °C", COOL),
    ];
    for (topic, sickness, words, fix) in cases {
        let found = not_passed(sickness);
        let [check] = &found[..] else { panic!("{words}: {found:?}") };
        assert_eq!((check.name, check.status), (topic, Status::Failed));
        assert!(
            check.message.contains(words) && check.fix.as_ref().unwrap().contains(fix),
            "{check:?}"
        );
    }
}

#[test]
fn a_gpu_in_use_is_not_loaded_and_a_desktop_is_no_user() {
    for (compute_processes, graphics_processes, used_mib, percent, is_free) in [
        (1, 0, 500, 0, false),
        (0, 0, 40_000, 0, false),
        (0, 2, 3000, 90, false),
        (0, 2, 3000, 5, true),
    ] {
        let (compute_processes, utilization) = (Ok(compute_processes), Some(percent));
        let occupancy =
            Ok(Occupancy { compute_processes, graphics_processes, used_mib, utilization });
        assert_eq!(may_be_loaded(&occupancy), is_free, "{occupancy:?}");
        let found = not_passed(|readings| readings.occupancy = occupancy);
        assert_eq!(found.first().map(|check| check.status), (!is_free).then_some(Status::Error));
    }
}

#[test]
fn nothing_that_needs_a_load_passes_without_one() {
    use Topic::*;
    let found = not_passed(|readings| readings.was_loaded = false);
    let found = Vec::from_iter(found.iter().map(|check| (check.name, check.status)));
    let topics = [PcieLink, PcieReplays, Xid, Throttling, Temperature];
    assert_eq!(found, topics.map(|topic| (topic, Status::Skipped)));
}

#[test]
fn what_cannot_be_read_is_skipped_or_an_error_and_never_passes() {
    use nvml_wrapper::error::NvmlError;
    for (error, status, words) in [
        (NvmlError::NotSupported, Status::Skipped, "does not report"),
        (NvmlError::NoPermission, Status::Skipped, "no permission"),
        (NvmlError::LibraryNotFound, Status::Skipped, "libnvidia-ml"),
        (NvmlError::GpuLost, Status::Error, "fell off the bus"),
    ] {
        fn lose<T>(reading: &mut Reading<T>, error: &NvmlError) {
            *reading = Err(error.into());
        }
        let found = not_passed(|it| {
            lose(&mut it.occupancy, &error);
            lose(&mut it.after.uncorrected_ecc, &error);
            lose(&mut it.before.pcie_replays, &error);
            lose(&mut it.during[40].slowdowns, &error);
            lose(&mut it.during[40].temperature, &error);
            lose(&mut it.xids, &error);
            lose(&mut it.retired_pages, &error);
            lose(&mut it.remapped_rows, &error);
            lose(&mut it.widest_link, &error);
            lose(&mut it.active_nvlinks, &error);
        });
        assert_eq!(found.len(), RULES.len());
        assert!(
            found.iter().all(|it| it.status == status && it.message.contains(words)),
            "{found:?}"
        );
    }
}
