//! What a compiler depends on and does not list leaves no stale result either.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use cuprobe::{
    cache,
    cuda::status::Status,
    system::{make_executable, symlink},
};

use crate::{
    building::SMALL,
    faults::{WRAPPED, set_trap, with_own_cache},
    stale::{PRINTS_VALUE, saying, says, wrap_host},
    support::{Compilers, Workspace},
};

/// Like [`saying`], for keys that name the workspace as `FOLDER`, and a source without device code.
fn saying_on_the_host(keys: &str, head: &str) -> Workspace {
    let workspace = Workspace::new();
    let folder = workspace.path("").display().to_string();
    let [keys, head] = [keys, head].map(|it| it.replace("FOLDER/", &folder));
    let matrix = format!("{SMALL}probes: [{{name: say, sources: [say.cpp], {keys}}}]");
    workspace.write("matrix.yaml", matrix);
    workspace.write("say.cpp", format!("{head}\n{PRINTS_VALUE}"));
    workspace
}

#[test]
fn a_source_asks_the_time() {
    let workspace = saying("", "#define VALUE __TIMESTAMP__[23] - '0'");
    let source = File::options().write(true).open(workspace.path("say.cu")).unwrap();
    for year in [1, 2] {
        let summer = Duration::from_hours(24 * (365 * year + 180));
        source.set_modified(SystemTime::UNIX_EPOCH + summer).unwrap();
        assert_eq!(says(&workspace), year.to_string());
    }
}

#[test]
fn a_file_that_the_assembler_or_another_file_names_changes() {
    let assembled = |line: &str| {
        format!(r#"asm(".pushsection .data\nVALUE: {line}\n.popsection"); extern "C" char VALUE;"#)
    };
    let script = "SECTIONS { .more : { VALUE = .; BYTE(NUMBER) } } INSERT AFTER .data;";
    for (keys, head, outer, inner) in [
        ("host_flags: ['@outer']", "", "@FOLDER/inner", "-DVALUE=NUMBER"),
        ("link_flags: [-L., -Xlinker, -Touter]", "extern char VALUE;", "INCLUDE inner", script),
        ("", &assembled(r#".include \"FOLDER/inner\""#), "", ".byte NUMBER\n"),
    ] {
        let workspace = saying_on_the_host(keys, head);
        workspace.write("outer", outer.replace("FOLDER/", &workspace.path("").to_string_lossy()));
        for value in ["1", "2"] {
            workspace.write("inner", inner.replace("NUMBER", value));
            assert_eq!(says(&workspace), value, "{keys}{head}");
        }
    }
}

#[test]
fn a_file_that_a_flag_names_turns_up() {
    for (keys, script) in [
        ("link_flags: [FOLDER/late.a]", "touch late.c && cc -c late.c && ar rcs late.a late.o"),
        ("ptxas_flags: [--options-file=FOLDER/late], flags: [-x, cu]", "echo -O1 >late"),
        ("host_flags: [-Werror=missing-include-dirs, -IFOLDER/late]", "mkdir late"),
    ] {
        let workspace = saying_on_the_host(keys, "#define VALUE 1");
        assert_eq!(workspace.build(&[]).cell("say").status, Status::Failed, "{keys}");
        workspace.type_in(script).exits(0);
        assert_eq!(says(&workspace), "1");
    }
}

#[test]
fn a_device_library_on_the_library_path_changes() {
    let keys = "rdc: true, libraries: [part], env: {LIBRARY_PATH: lib}";
    let workspace =
        saying(keys, "__device__ void part();\n__global__ void use() { part(); }\n#define VALUE 1");
    let compilers = Compilers::of("13.0", "gcc-13");
    for (function, status) in [("other", Status::Failed), ("part", Status::Built)] {
        workspace.write("lib/part.cu", format!("__device__ void {function}() {{}}\n"));
        compilers.nvcc(&workspace, "-arch=sm_80 -rdc=true -lib lib/part.cu -o lib/libpart.a");
        assert_eq!(workspace.build(&[]).cell("say").status, status);
    }
}

#[test]
fn a_precompiled_header_turns_up_and_changes() {
    let workspace = saying_on_the_host("", "#include \"value.h\"");
    workspace.write("value.h", "#define VALUE 0\n");
    assert_eq!(says(&workspace), "0");
    let host = Compilers::of("13.0", "gcc-13").toolchain.host.compiler.display().to_string();
    for value in ["1", "2"] {
        workspace.write("other.h", format!("#define VALUE {value}\n"));
        workspace.type_in(&format!("'{host}' other.h -o value.h.gch")).exits(0);
        assert_eq!(says(&workspace), value);
    }
}

#[test]
fn a_program_that_a_flag_puts_in_the_toolchains_place_turns_up() {
    let workspace = saying_on_the_host("host_flags: [-BFOLDER/bin]", "#define VALUE 1");
    assert_eq!(says(&workspace), "1");
    make_executable(&workspace.write("bin/as", "#!/bin/sh\nexit 1\n")).unwrap();
    assert_eq!(workspace.build(&[]).cell("say").status, Status::Failed);
}

#[test]
fn code_for_this_processor_is_not_taken_from_another_machine() {
    let workspace = saying_on_the_host("host_flags: [-march=native]", "");
    let processor = workspace.write("processor", "0");
    wrap_host(&workspace, "", &format!("-DVALUE=$(cat '{}')", processor.display()));
    for value in ["1", "2"] {
        fs::write(&processor, value).unwrap();
        assert_eq!(workspace.build(&["--host", "./bin/g++"]).prints("say"), value);
    }
}

#[test]
fn a_library_of_a_program_behind_the_compiler_is_replaced() {
    let head = r#"asm(".pushsection .data\nVALUE: .byte NUMBER\n.popsection"); extern char VALUE;"#;
    let workspace = saying_on_the_host("", head);
    wrap_host(&workspace, "", &format!("-B'{}'", workspace.path("bin").display()));
    workspace.write(
        "as.c",
        "#include <unistd.h>\nextern char flag[];\nint main(int count, char** args) {\n\
         char* all[99] = {\"as\", flag}; while (--count) all[count + 1] = args[count];\n\
         return execv(\"/usr/bin/as\", all); }\n",
    );
    let compile_library = |value: &str| {
        workspace.write("flag.c", format!("char flag[] = \"--defsym=NUMBER={value}\";\n"));
        workspace.type_in("cc -shared -fPIC flag.c -o libflag.so").exits(0);
    };
    compile_library("0");
    workspace.type_in("cc as.c -o bin/as -L. -lflag -Wl,-rpath,\"$PWD\"").exits(0);
    for value in ["1", "2"] {
        compile_library(value);
        assert_eq!(workspace.build(&["--host", "./bin/g++"]).all_built().prints("say"), value);
    }
}

#[test]
fn a_header_that_is_a_link_leads_elsewhere() {
    let workspace = saying_on_the_host("flags: [-isystem, long_name]", "#include <value.h>");
    fs::create_dir(workspace.path("long_name")).unwrap();
    for value in ["1", "2"] {
        let header = workspace.write(&format!("{value}.h"), format!("#define VALUE {value}\n"));
        let _ = fs::remove_file(workspace.path("long_name/value.h"));
        symlink(&header, &workspace.path("long_name/value.h")).unwrap();
        assert_eq!(says(&workspace), value);
    }
}

#[test]
fn a_header_is_edited_or_shadowed_while_it_is_compiled() {
    for written in ["include/value.h", "value.h"] {
        let workspace = saying_on_the_host("include_dirs: [include]", "#include \"value.h\"");
        workspace.write("include/value.h", "#define VALUE 1\n");
        let after_compiling = format!(
            "case \"$*\" in *say.cpp*) [ \"$INNER\" ] || \
             {{ INNER=1 \"$0\" \"$@\" && echo '#define VALUE 2' >'{}'; exit; }}; esac",
            workspace.path(written).display()
        );
        wrap_host(&workspace, &after_compiling, "");
        for value in ["1", "2"] {
            assert_eq!(workspace.build(&["--host", "./bin/g++"]).prints("say"), value, "{written}");
        }
    }
}

#[test]
fn a_compile_that_ran_out_of_memory_after_listing_its_headers_is_not_cached() {
    let workspace = with_own_cache("slow.cu");
    let killed = "g++: fatal error: Killed signal terminated program as";
    set_trap(&workspace, &format!("echo 'o: slow.cudafe1.cpp'; echo '{killed}' >&2; exit 1"));
    assert_eq!(workspace.build(WRAPPED).cell("slow").status, Status::Error);
    fs::remove_file(workspace.path("trap")).unwrap();
    workspace.build(WRAPPED).all_built();
}

#[test]
fn nothing_is_made_from_a_damaged_intermediate_file() {
    let workspace = with_own_cache("fill.cu");
    workspace.build(&["--cache", "cache"]).all_built();
    for file in walkdir::WalkDir::new(workspace.path("cache").join(cache::STEPS)) {
        let file = file.unwrap().into_path();
        if let Ok(ptx) = fs::read_to_string(&file)
            && ptx.contains(".target sm_80")
        {
            fs::write(file, ptx.replace(", 3;", ", 4;")).unwrap();
        }
    }
    let with_ptx = ["--cache", "cache", "--archs", "80"];
    assert_eq!(workspace.build(&with_ptx).cell("fill").status, Status::Error);
    workspace.build(&with_ptx).all_built();
}
