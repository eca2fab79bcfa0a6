//! What needs no compiler. `tests/cli/fatbin.rs` has the tests on real binaries.

use super::*;

const PTX: &str = "// Cuda compilation tools, release 12.4
.version 8.4
.target sm_80
.file 1 \"/home/a/k.cu\"
.const .b8 table[2] = {1, 2};
.func (.param .b32 result) twice()
{
ld.const.u8 %r1, [table];
}
.entry _ZN31_GLOBAL__N__f5e7561c_4_k_cu_tab1fEv()
{
.loc 1 7 0
$L__BB1_1:
call.uni (result), twice, ();
}
.entry other()
{
ret;
}
";

fn hashes(ptx: &str) -> Vec<String> {
    kernels(ptx.as_bytes()).unwrap().into_iter().map(|kernel| kernel.hash).collect()
}

#[test]
fn a_ptx_hash_ignores_where_and_by_what_it_was_built() {
    for (old, new) in [
        ("12.4", "13.0"),
        ("8.4", "9.0"),
        ("/home/a", "/tmp"),
        ("f5e7561c", "0badcafe"),
        ("1 7 0", "1 9 0"),
        ("BB1", "BB5"),
        ("\n", "\r\n"),
        ("// Cuda", "\u{feff}/* A licence\n in two lines */\n// Cuda"),
    ] {
        assert_eq!(hashes(&PTX.replace(old, new)), hashes(PTX), "{new}");
    }
}

#[test]
fn a_ptx_hash_follows_calls_and_constants() {
    let before = hashes(PTX);
    for (old, new) in [("{1, 2}", "{1, 3}"), ("u8", "s8"), ("call.uni", "call")] {
        let after = hashes(&PTX.replace(old, new));
        assert_ne!(after[0], before[0], "{new}");
        assert_eq!(after[1], before[1], "{new}");
    }
}

#[test]
fn ptx_that_ends_in_a_kernel_is_refused() {
    let cut = &PTX[..PTX.find("ret;").unwrap()];
    assert!(matches!(units(&cut), Err(Error::Damaged(_))));
}

/// A fatbin with one entry of PTX, packed by zstd, that claims to unpack to `plain_size`.
fn packed(plain: &[u8], plain_size: u64) -> Vec<u8> {
    let payload = zstd::bulk::compress(plain, 1).unwrap();
    let size = payload.len() as u64;
    let header = [0x0010_0001_ba55_ed50, 64 + size];
    let entry = [64 << 32 | 1, size, size, 80 << 32 | 8 << 16, 0, 0x8000, 0, plain_size];
    let words = header.into_iter().chain(entry).flat_map(u64::to_le_bytes);
    words.chain(payload).collect()
}

#[test]
fn code_unpacks_to_its_declared_size_and_no_further() {
    let read = |size| kernels(&packed(PTX.as_bytes(), size));
    assert_eq!(read(PTX.len() as u64).unwrap().len(), 2);
    assert!(read(16).unwrap_err().contains("does not unpack to its 16 bytes"));
    assert!(read(1 << 29).unwrap_err().contains("the limit is"));
}

#[test]
fn many_small_bombs_are_refused() {
    let binary = region::Binary::new(&[0; 1000]);
    assert!(binary.all().allow_unpacking(200 << 20).is_ok());
    assert!(matches!(binary.all().allow_unpacking(200 << 20), Err(Error::TooLarge { .. })));
}

#[test]
fn a_unit_of_unknown_entries_is_no_stub() {
    let mut fatbin = packed(PTX.as_bytes(), PTX.len() as u64);
    fatbin[entry::HEADER_SIZE as usize] = 0x40;
    let unit = &units(&fatbin).unwrap()[0];
    assert!(unit.entries.is_empty() && !unit.is_stub);

    let empty = b".version 8.4\n.target sm_80\n";
    let mut both = packed(empty, empty.len() as u64);
    assert!(units(&both).unwrap()[0].is_stub);
    both.extend(&fatbin[entry::HEADER_SIZE as usize..]);
    let size = both.len() as u64 - entry::HEADER_SIZE;
    both[8..16].copy_from_slice(&size.to_le_bytes());
    assert!(!units(&both).unwrap()[0].is_stub);
}

#[test]
fn code_that_is_packed_in_an_unknown_way_does_not_verify() {
    let mut fatbin = packed(PTX.as_bytes(), PTX.len() as u64);
    let check = |fatbin: &Vec<u8>| verify(fatbin, units(fatbin).unwrap()[0].entries.iter());
    assert!(check(&fatbin).is_ok());
    fatbin[entry::HEADER_SIZE as usize + 41] = 0x40;
    assert!(matches!(check(&fatbin), Err(Error::Unsupported(_))));
}
