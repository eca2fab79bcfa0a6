//! The cache is used when nothing that matters has changed, and never otherwise.

use std::{
    fs::{self, File},
    process::Command,
    time::SystemTime,
};

use cuprobe::{
    cuda::status::Status,
    system::{make_executable, symlink},
};

use crate::{
    building::{Outcome, SMALL},
    support::{Workspace, shared_cache},
};

pub const PRINTS_VALUE: &str = "#include <cstdio>\nint main() { printf(\"%d\", VALUE); }\n";

pub fn saying(probe_keys: &str, head: &str) -> Workspace {
    let workspace = Workspace::with_matrix(&format!(
        "{SMALL}probes: [{{name: say, sources: [say.cu], {probe_keys}}}]"
    ));
    workspace.write("say.cu", format!("{head}\n{PRINTS_VALUE}"));
    workspace
}

#[track_caller]
pub fn says(workspace: &Workspace) -> String {
    workspace.build(&[]).all_built().prints("say")
}

fn ran_nothing(outcome: &Outcome) -> bool {
    !outcome.stderr.contains("running ")
}

#[test]
fn files_that_only_look_new_and_verdicts_with_their_warnings_come_from_the_cache() {
    let workspace =
        Workspace::with_matrix(&format!("{SMALL}probes: [warns.cu, breaks.cu, stops.cu]"));
    let sources = [
        ("warns.cu", "int main() { int idle; }"),
        ("breaks.cu", "int main() { oops; }"),
        ("stops.cu", "#error no\n"),
    ];
    let write_all = || sources.map(|(name, source)| workspace.write(name, source));
    write_all().iter().for_each(drop);
    let cold = workspace.build(&[]);
    write_all().iter().for_each(|path| fs::remove_file(path).unwrap());
    write_all().iter().for_each(drop);
    let warm = workspace.build(&[]);
    assert!(ran_nothing(&warm), "{}", warm.stderr);
    assert_eq!(cold.results.cells, warm.results.cells);
    assert!(warm.cell("warns").build.as_ref().unwrap().log.contains("\"idle\" was declared"));
    assert_eq!(warm.cell("breaks").status, Status::Failed);

    let wider = workspace.build(&["--archs", "80", "--probe", "warns.cu"]).all_built();
    assert_eq!(wider.runs_of("cicc", ""), 0, "{}", wider.stderr);
}

#[test]
fn neither_an_archive_nor_a_pipe_nor_a_folder_that_is_dated_ahead_defeats_the_cache() {
    let keys = "parts: [{sources: [ahead/part.cpp], output: static, host_flags: [-pipe]}]";
    let workspace = saying(keys, "#define VALUE 1");
    workspace.write("ahead/part.h", "");
    workspace.write("ahead/part.cpp", "#include \"part.h\"\n");
    workspace.type_in("touch -d tomorrow ahead").exits(0);
    assert_eq!(says(&workspace), "1");
    let warm = workspace.build(&[]).all_built();
    assert!(ran_nothing(&warm), "{}", warm.stderr);
}

#[test]
fn a_header_changed_behind_its_size_and_time() {
    let workspace = saying("", "#include \"value.h\"");
    let write = |content: &str| {
        let path = workspace.write("value.h", content);
        File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH)
            .unwrap();
    };
    write("#define VALUE 1\n");
    // Old enough for its digest to be remembered.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    assert_eq!(says(&workspace), "1");
    write("#define VALUE 2\n");
    let again = workspace.build(&[]);
    assert_eq!(again.prints("say"), "2");
    assert!(again.stderr.contains("value.h changed"), "{}", again.stderr);
}

#[test]
fn a_new_header_shadows_an_old_one() {
    let workspace = saying("include_dirs: [first, second]", "#include \"deep/value.h\"");
    fs::create_dir(workspace.path("first")).unwrap();
    for (folder, value) in [("second", "1"), ("first", "2"), (".", "3")] {
        workspace.write(&format!("{folder}/deep/value.h"), format!("#define VALUE {value}\n"));
        assert_eq!(says(&workspace), value);
    }
}

#[test]
fn has_include_answers_otherwise() {
    for question in ["<extra.h>", "QUOTE(extra.h)"] {
        let head = format!(
            "#define QUOTE(it) #it\n#if __has_include({question})\n#define VALUE 1\n#else\n#define VALUE 0\n#endif"
        );
        let workspace = saying("flags: [-Ilater]", &head);
        assert_eq!(says(&workspace), "0");
        let extra = workspace.write("later/extra.h", "");
        assert_eq!(says(&workspace), "1");
        fs::remove_file(extra).unwrap();
        assert_eq!(says(&workspace), "0");
    }
}

#[test]
fn a_header_that_only_clangs_device_pass_reads_changes() {
    let workspace = Workspace::with_matrix(
        "toolkits: 12.4\nhosts: clang-18\narchs: 80-real\n\
         variants: {clang: {compiler: clang, std: 17}}\nprobes: [split.cu]",
    );
    workspace
        .write("split.cu", "#ifdef __CUDA_ARCH__\n#include \"device.h\"\n#endif\nint main() {}\n");
    workspace.write("device.h", "");
    workspace.build(&[]).all_built();
    assert!(ran_nothing(&workspace.build(&[])));
    workspace.write("device.h", "#error changed\n");
    assert_eq!(workspace.build(&[]).cell("split").status, Status::Failed);
}

#[test]
fn a_linked_library_changes_or_is_shadowed() {
    let workspace =
        saying("libraries: [value], link_flags: [-Lfirst, -Lsecond]", "extern \"C\" int VALUE;");
    for (folder, value) in [("second", "1"), ("second", "2"), ("first", "3")] {
        workspace.write(&format!("{folder}/value.c"), format!("int VALUE = {value};\n"));
        let script = "cc -c value.c && ar rcs libvalue.a value.o";
        assert!(
            Command::new("sh")
                .args(["-c", script])
                .current_dir(workspace.path(folder))
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(says(&workspace), value);
    }
}

#[test]
fn a_file_that_the_assembler_embeds_changes() {
    let head = r#"asm(".pushsection .data\nVALUE: .incbin \"" FOLDER "/value.bin\"\n.popsection"); extern "C" char VALUE;"#;
    let workspace = saying("", "");
    let folder = workspace.path(".").display().to_string();
    workspace.write("say.cu", format!("#define FOLDER \"{folder}\"\n{head}\n{PRINTS_VALUE}"));
    for value in [1, 2] {
        workspace.write("value.bin", [value]);
        assert_eq!(says(&workspace), value.to_string());
    }
}

/// Makes `bin/g++` a script that runs `before` and then the real compiler with `flags`.
pub fn wrap_host(workspace: &Workspace, before: &str, flags: &str) {
    let plain = Workspace::with_matrix(&format!("{SMALL}probes: [missing_header.cu]"));
    plain.write("missing_header.cu", "#include <none>\n");
    let real = plain.build(&[]).results.hosts[0]
        .path
        .replace("$CUPROBE_CACHE", &shared_cache().to_string_lossy());
    let script = format!("#!/bin/sh\n{before}\nexec '{real}' {flags} \"$@\"\n");
    make_executable(&workspace.write("bin/g++", script)).unwrap();
}

#[test]
fn a_tool_is_replaced_in_place() {
    let workspace = saying("", "");
    for value in ["1", "2"] {
        wrap_host(&workspace, "", &format!("-DVALUE={value}"));
        assert_eq!(workspace.build(&["--host", "./bin/g++"]).all_built().prints("say"), value);
    }
}

#[test]
fn what_is_passed_on_from_the_environment_leaves_no_stale_result() {
    let workspace = saying("", "");
    wrap_host(&workspace, "", "-DVALUE=\"${LD_LIBRARY_PATH##*/}\"");
    for value in ["1", "2"] {
        let set = |command: &mut Command| _ = command.env("LD_LIBRARY_PATH", format!("/{value}"));
        let built = workspace.build_with(&["--host", "./bin/g++"], set).all_built();
        assert_eq!(built.prints("say"), value);
    }
}

#[test]
fn compiler_variables_count_only_when_the_matrix_sets_them() {
    let workspace = Workspace::with_matrix(&format!(
        "{SMALL}probes: [say.cu]\nvariants: {{unset: {{}}, given: {{env: {{NVCC_APPEND_FLAGS: -DVALUE=2}}}}}}"
    ));
    workspace.write("stray/cstdio", "#error CPATH got through\n");
    workspace.write("say.cu", format!("#ifndef VALUE\n#define VALUE 0\n#endif\n{PRINTS_VALUE}"));
    for flags in [&[][..], &["--direct"]] {
        let built = workspace.build_with(flags, |command| {
            command.env("NVCC_PREPEND_FLAGS", "-DVALUE=1").env("NVCC_APPEND_FLAGS", "-DVALUE=1");
            command.env("CPATH", workspace.path("stray"));
        });
        assert_eq!([built.prints("unset"), built.prints("given")], ["0", "2"]);
    }
}

#[test]
fn a_link_on_the_include_path_leads_elsewhere() {
    let keys = "flags: [-isystem, current_version], host_flags: [-MMD]";
    let workspace = saying(keys, "#include <value.h>");
    for value in ["1", "2"] {
        workspace.write(&format!("v{value}/value.h"), format!("#define VALUE {value}\n"));
        let _ = fs::remove_file(workspace.path("current_version"));
        symlink(&workspace.path(&format!("v{value}")), &workspace.path("current_version")).unwrap();
        assert_eq!(says(&workspace), value);
    }
    workspace.write("v2/value.h", "#define VALUE 3\n");
    assert_eq!(says(&workspace), "3");
}

#[test]
fn a_library_that_a_linked_library_needs_changes() {
    let keys = "libraries: [outer], link_flags: [-L, lib, -Xlinker, -rpath-link=FOLDER]";
    let workspace = saying("", "extern \"C\" int outer();\n#define VALUE outer()");
    let keys = keys.replace("FOLDER", &workspace.path("lib").to_string_lossy());
    workspace
        .write("matrix.yaml", format!("{SMALL}probes: [{{name: say, sources: [say.cu], {keys}}}]"));
    let compile = |name: &str, source: &str, more: &[&str]| {
        workspace.write("lib/source.c", source);
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "source.c", "-o", name]).args(more);
        assert!(cc.current_dir(workspace.path("lib")).status().unwrap().success());
    };
    compile("libinner.so", "int inner() { return 1; }", &[]);
    compile("libouter.so", "int inner(); int outer() { return inner(); }", &["-L.", "-linner"]);
    assert_eq!(says(&workspace), "1", "the bundle carries both");
    compile("libinner.so", "int renamed() { return 1; }", &[]);
    assert_eq!(workspace.build(&[]).cell("say").status, Status::Failed);
}
