//! Sharing steps never changes a verdict or a program.

use std::fs;

use cuprobe::{
    cuda::status::{Stage, Status},
    system::make_executable,
};

use crate::{
    building::{SMALL, stripped},
    support::{Compilers, Workspace},
};

const TWO_LISTS: &str = "toolkits: 13.0\nhosts: gcc-13\narchs: {one: 80-real, two: 75-real;80}\n";

#[test]
fn programs_are_nvccs_own_with_every_toolkit_and_both_host_families() {
    let workspace = Workspace::with_matrix(
        "toolkits: [12.0, 12.1, 12.2, 12.4, 12.6, 12.8, 12.9, 13.0, 13.1, 13.2]
hosts: [gcc-11, clang-18]
archs: [80-real;90, 80-virtual]
variants: {default: {allow_unsupported_host: true, std: 17}}
probes: [fill.cu]",
    );
    let shared = workspace.build_both_ways().all_built();
    assert_eq!(shared.programs.len(), 40);
    // Of each pair's three device passes, two are distinct; its host side is compiled once.
    assert_eq!(shared.runs_of("cicc", "fill"), 40);
    assert_eq!(shared.runs_of("cudafe++", "fill"), 20);
    assert_eq!(shared.runs_of("++", "fill.o"), 20);
}

#[test]
fn programs_are_nvccs_own_under_options_that_change_its_steps() {
    let workspace = Workspace::with_matrix(
        "toolkits: [12.4, 13.0]\nhosts: gcc-13\narchs: 80-real;90\nprobes: [fill.cu]
variants:
  optimized: {optimize: 3, lineinfo: true, fast_math: true, ptxas_flags: [-v]}
  host-debug: {flags: [-g]}
  rdc: {rdc: true, flags: [--threads, 2]}",
    );
    let shared = workspace.build_both_ways().all_built();
    assert!(!shared.stderr.contains("as it is"), "{}", shared.stderr);
}

#[test]
fn every_use_of_the_arch_list_sees_the_real_one() {
    let workspace = Workspace::with_matrix(&format!(
        "{TWO_LISTS}probes:
  - {{name: named, sources: [list.cu], defines: [HOW=1]}}
  - {{name: pasted, sources: [list.cu], defines: [HOW=2]}}
  - {{name: in_a_flag, sources: [list.cu], defines: [LIST=__CUDA_ARCH_LIST__]}}
  - {{name: in_host_code, sources: [list.cpp], defines: [HOW=1]}}"
    ));
    let source = fs::read(crate::support::fixture("programs/arch_list.cu")).unwrap();
    workspace.write("list.cu", &source);
    workspace.write("list.cpp", &source);
    let shared = workspace.build_both_ways().all_built();
    for probe in ["named", "pasted", "in_a_flag", "in_host_code"] {
        assert_eq!(shared.prints(&format!("one/default/{probe}")), "800");
        assert_eq!(shared.prints(&format!("two/default/{probe}")), "750,800");
    }
}

#[test]
fn instrumented_host_code_is_compiled_around_its_real_fatbin() {
    let workspace = Workspace::with_matrix(&format!(
        "{TWO_LISTS}probes: [fill.cu]
variants:
  lto: {{host_flags: [-flto]}}
  fat: {{host_flags: [-flto, -ffat-lto-objects]}}
  coverage: {{host_flags: [--coverage], output: object}}
  sanitizer: {{host_flags: [-fsanitize=address], output: object}}"
    ));
    let (shared, direct) = (workspace.build(&[]), workspace.build(&["--direct"]));
    assert_eq!(shared.verdicts(), direct.verdicts());
    assert_eq!(shared.runs_of("g++", "fill.o"), 8);
    for cell in &direct.results.cells {
        let kernels = |cell: &cuprobe::results::CellResult| cell.build.clone().unwrap().kernels;
        assert_eq!(kernels(shared.cell(&cell.id)), kernels(cell), "{}", cell.id);
    }
    assert!(!shared.cell("two/coverage").build.as_ref().unwrap().kernels.is_empty());
}

#[test]
fn the_last_arch_of_a_list_decides_the_host_stub() {
    let workspace = Workspace::with_matrix(
        "toolkits: 13.0\nhosts: gcc-13\narchs: {up: 75-real;80-real, down: 80-real;75-real}\nprobes: [new.cu]",
    );
    workspace.write(
        "new.cu",
        "#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800\n\
         __global__ void only_new() {}\nint main() { only_new<<<1, 1>>>(); }\n#endif\n",
    );
    let shared = workspace.build_both_ways();
    assert_eq!(shared.cell("/up/").status, Status::Built);
    assert_eq!(shared.cell("/down/").problem.as_ref().unwrap().stage, Stage::Link);
}

#[test]
fn a_forced_include_sees_the_real_arch_in_the_host_compile() {
    let workspace = Workspace::with_matrix(&format!(
        "{SMALL}probes: [{{name: mark, sources: [mark.cu], host_flags: [-include, mark.h]}}]"
    ));
    workspace.write(
        "mark.h",
        "#if defined(__CUDA_ARCH__) && !defined(__CUDACC__)\nint mark = __CUDA_ARCH__;\n#endif\n",
    );
    workspace.write(
        "mark.cu",
        "#include <cstdio>\nextern int mark;\nint main() { printf(\"%d\", mark); }\n",
    );
    assert_eq!(workspace.build(&[]).all_built().prints("mark"), "800");
}

#[test]
fn a_plain_cpp_source_keeps_an_arch_that_a_flag_gives_it() {
    let workspace = Workspace::with_matrix(&format!(
        "{SMALL}probes: [{{name: own, sources: [own.cpp], host_flags: [-D__CUDA_ARCH__=900]}}]"
    ));
    workspace.write("own.cpp", "static_assert(__CUDA_ARCH__ == 900);\nint main() {}\n");
    workspace.build(&[]).all_built();
}

#[test]
fn a_debug_or_lto_program_is_what_nvcc_makes_in_the_same_folder() {
    for (toolkit, option) in
        [("12.4", "debug"), ("13.0", "debug"), ("12.4", "lto"), ("13.0", "lto")]
    {
        let workspace = Workspace::with_matrix(&format!(
            "toolkits: {toolkit}\nhosts: gcc-13\narchs: 80-real;90\n\
             variants: {{only: {{{option}: true}}}}\nprobes: [fill.cu]"
        ));
        let shared = workspace.build(&[]).all_built();
        let folder = shared.stderr.lines().find_map(|it| it.strip_prefix("building in ")).unwrap();
        fs::create_dir(folder).unwrap();
        workspace.paste(shared.cell("fill"), folder.as_ref(), "--keep --keep-dir .").exits(0);
        let own = stripped(format!("{folder}/fill").as_ref());
        fs::remove_dir_all(folder).unwrap();
        assert!(stripped(shared.program("fill")) == own, "{toolkit} {option}");
    }
}

#[test]
fn both_halves_of_a_file_without_external_symbols_agree_on_its_module_id() {
    let workspace = Workspace::with_matrix(&format!(
        "{TWO_LISTS}probes: [{{name: hidden, sources: [hidden.cu, main.cpp], rdc: true}}]"
    ));
    workspace.write("main.cpp", "int main() {}\n");
    workspace.write(
        "hidden.cu",
        "static __global__ void local() {}\n\
         namespace { __global__ void nameless(int* out) { *out = 1; }\n\
         struct Go { Go() { nameless<<<1, 1>>>(nullptr); local<<<1, 1>>>(); } } go; }\n",
    );
    let (shared, direct) = (workspace.build(&[]).all_built(), workspace.build(&["--direct"]));
    let pattern = regex::bytes::Regex::new(r"_GLOBAL__N__(?-u:\w+?)8nameless").unwrap();
    for cell in &direct.results.cells {
        let kernels = &cell.build.as_ref().unwrap().kernels;
        assert_eq!(&shared.cell(&cell.id).build.as_ref().unwrap().kernels, kernels);
        let program = fs::read(shared.program(&cell.id)).unwrap();
        let mut names: Vec<_> = pattern.find_iter(&program).map(|it| it.as_bytes()).collect();
        assert!(names.len() > 1);
        names.dedup();
        assert_eq!(names.len(), 1);
    }
}

#[test]
fn what_the_replay_does_not_understand_runs_as_it_is() {
    let workspace = Workspace::with_matrix(&format!(
        "{SMALL}probes: [say.cu]
variants:
  unknown-step: {{flags: [-MD], defines: [WORD=7]}}
  unlisted-flag: {{flags: [--source-in-ptx, -lineinfo], defines: [WORD=7]}}
  shell: {{flags: [-Xcompiler=-DWORD=$NUMBER], env: {{NUMBER: '7'}}}}"
    ));
    workspace.write("say.cu", "#error not yet\n");
    assert!(workspace.build(&[]).programs.is_empty());
    workspace.write("say.cu", "#include <cstdio>\nint main() { printf(\"%d\", WORD); }\n");
    let shared = workspace.build(&[]).all_built();
    assert_eq!(shared.stderr.matches("as it is").count(), 3, "{}", shared.stderr);
    assert_eq!(["unknown-step", "unlisted-flag", "shell"].map(|it| shared.prints(it)), ["7"; 3]);
}

#[test]
fn a_toolkit_that_was_never_compared_with_nvcc_runs_as_it_is() {
    let workspace = Workspace::with_matrix(&format!("{SMALL}probes: [fill.cu]"));
    let nvcc = Compilers::of("13.0", "gcc-13").toolchain.toolkit.nvcc.clone();
    let (nvcc, root) = (nvcc.display(), nvcc.ancestors().nth(2).unwrap().display());
    workspace.type_in(&format!("cp -rs '{root}' future && rm future/bin/nvcc")).exits(0);
    let script = format!(
        "#!/bin/sh\n[ \"$1\" = --version ] || exec '{nvcc}' \"$@\"\n\
         '{nvcc}' --version | sed 's/13\\.0/13.99/g'\n"
    );
    make_executable(&workspace.write("future/bin/nvcc", script)).unwrap();
    let shared = workspace.build(&["--toolkit", "./future"]).all_built();
    assert!(shared.stderr.contains("nvcc for fill as it is"), "{}", shared.stderr);
}

#[test]
fn the_fatbin_is_not_taken_for_smaller_than_it_is_or_put_in_a_sources_own_section() {
    let workspace = Workspace::with_matrix(&format!(
        "{SMALL}probes:
  - {{name: limited, sources: [fill.cu], host_flags: [-Werror=larger-than=900]}}
  - {{name: lookalike, sources: [fill.cu], flags: [-include, word.h]}}"
    ));
    workspace
        .write("word.h", "asm(\".pushsection .word\\n.quad 0x65626f72707563ed\\n.popsection\");\n");
    let shared = workspace.build_both_ways();
    assert_eq!(shared.cell("limited").status, Status::Failed);
    assert_eq!(shared.cell("lookalike").status, Status::Built);
}

#[test]
fn probes_share_a_program_only_where_none_could_notice() {
    let workspace =
        Workspace::with_matrix("toolkits: 12.4\nhosts: gcc-13\narchs: 80-real\nprobes: ['p_*.cu']");
    let probe = |name: &str, before: &str, body: &str| {
        let source = format!("#include <cuprobe.h>\n{before}\nCUPROBE({name}) {{ {body}; }}\n");
        workspace.write(&format!("p_{name}.cu"), source);
    };
    let scale = |by| format!("template <class T> __global__ void scale(T* it) {{ *it *= {by}; }}");
    probe("doubles", &scale(2), "scale<int><<<1, 1>>>(nullptr)");
    probe("gives", "int shared_helper() { return 1; }", "CUPROBE_CHECK(shared_helper())");
    probe("starts", "static int early = cuprobe::gpu_arch();", "CUPROBE_CHECK(early)");
    probe("takes", "int shared_helper();", "CUPROBE_CHECK(shared_helper())");
    probe("triples", &scale(3), "scale<int><<<1, 1>>>(nullptr)");
    probe("typo", "", "no_such_name");
    probe("unlinkable", "int nowhere();", "nowhere()");
    let shared = workspace.build(&[]);
    assert_eq!(shared.verdicts(), workspace.build(&["--direct"]).verdicts());
    assert_eq!(shared.cell("takes").problem.as_ref().unwrap().stage, Stage::Link);
    assert_eq!(shared.programs.len(), 4);

    // Now that no shared link fails, only their symbols keep probes apart.
    fs::remove_file(workspace.path("p_unlinkable.cu")).unwrap();
    assert_eq!(workspace.build(&[]).cell("takes").status, Status::Failed);

    fs::remove_file(workspace.path("p_takes.cu")).unwrap();
    let shared = workspace.build(&[]);
    assert_eq!(shared.program("doubles"), shared.program("gives"));
    assert_ne!(shared.program("doubles"), shared.program("triples"));
    assert_ne!(shared.program("doubles"), shared.program("starts"));
}

#[test]
fn sources_whose_names_differ_only_by_an_arch_stay_apart() {
    let workspace = Workspace::with_matrix(&format!(
        "{SMALL}probes: [{{name: both, sources: [k.sm_80.cu, k.sm_90.cu], rdc: true}}]"
    ));
    workspace.write("k.sm_80.cu", "__global__ void first() {}\nint main() {}\n");
    workspace.write("k.sm_90.cu", "__global__ void second() {}\n");
    workspace.build_both_ways().all_built();
}
