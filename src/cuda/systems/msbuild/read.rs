//! The settings of one source file, as the configuration that builds it on Linux.

use super::{
    LINK_TIME_OPTIMIZATION, LISTS, OPTIMIZATIONS, SWITCHES, VERBATIM,
    metadata::{Metadata, unescape, values, windows_words},
};
use crate::cuda::{
    arch::{ArchList, Code},
    options::{Compiler, Key, Output, Value},
    systems::command_line::{Reading, UNKNOWN},
    version::Version,
};

/// Macros that would make code include Windows' headers.
const WINDOWS_MACROS: &[&str] =
    &["WIN32", "_WIN32", "WIN64", "_WIN64", "_WINDOWS", "_CONSOLE", "_MBCS", "_WINDLL", "_USRDLL"];

/// The libraries of Visual Studio's project templates.
const WINDOWS_LIBRARIES: &[&str] = &[
    "advapi32", "comdlg32", "gdi32", "kernel32", "odbc32", "odbccp32", "ole32", "oleaut32",
    "shell32", "user32", "uuid", "winspool",
];

/// How the usual flags of MSVC start.
const MSVC_FLAGS: &[&str] = &[
    "EH",
    "FS",
    "GR",
    "MD",
    "MT",
    "Ob",
    "RTC",
    "W3",
    "W4",
    "Z",
    "bigobj",
    "openmp",
    "permissive",
    "utf-8",
    "wd",
];

/// Settings that only MSVC has, each with the setting of `ClCompile` that it inherits.
const ONLY_FOR_MSVC: &[(&str, &str)] = &[
    ("Runtime", "RuntimeLibrary"),
    ("RuntimeChecks", "BasicRuntimeChecks"),
    ("Warning", "WarningLevel"),
    ("DebugInformationFormat", "DebugInformationFormat"),
];

/// Settings that steer Visual Studio or name its files, and leave the code as it is.
const NO_BEARING: &[&str] = &[
    "AdditionalDependencies",
    "AdditionalDeps",
    "Api",
    "CompileOut",
    "DepsOutputPath",
    "ExcludedFromBuild",
    "ExclusionDescription",
    "ExecutionDescription",
    "FileType",
    "KeepDir",
    "ProgramDataBaseFileName",
    "SubType",
    "UseHostDefines",
    "UseHostInclude",
];

/// The settings that bear on one CUDA source file.
#[derive(Clone, Debug, Default)]
pub struct Items {
    pub cuda_compile: Metadata,
    pub cuda_link: Metadata,
    /// `ClCompile` and `Link`.
    pub host_compile: Metadata,
    pub host_link: Metadata,
}

impl Items {
    /// Adds what Visual Studio and a toolkit's rules choose where a project says nothing.
    pub fn add_defaults(&mut self, toolkit: &Version, configuration: &str) {
        let is_debug = configuration.eq_ignore_ascii_case("Debug");
        let arch = if toolkit.major() >= 13 { 75 } else { 52 };
        let defaults = [
            ("CodeGeneration", format!("compute_{arch},sm_{arch}")),
            ("GPUDebugInfo", is_debug.to_string()),
        ];
        for (name, value) in defaults {
            if self.cuda_compile.get(name).is_empty() {
                self.cuda_compile.set(name, value);
            }
        }
        if !self.host_compile.has("Optimization") {
            self.host_compile
                .set("Optimization", if is_debug { "Disabled" } else { "MaxSpeed" }.to_owned());
        }
    }

    pub fn read(mut self) -> Reading {
        let mut reading = self.read_command_line();
        self.read_lists(&mut reading);
        let compile = &mut self.cuda_compile;
        for pair in values(&compile.take("CodeGeneration")) {
            let (from, code) = pair.split_once(',').unwrap_or((&pair, &pair));
            reading.add_archs(&format!("arch={},code=[{}]", from.trim(), code.trim()));
        }
        for &(name, key) in SWITCHES {
            if compile.take_switch(name) {
                reading.set(key, "");
            }
        }
        let is_debug = reading.configuration.options.is_on(Key::Debug);
        for &(name, key, flag) in VERBATIM {
            if compile.take_switch(name) && !(is_debug && flag == "-g") {
                reading.set(key, flag);
            }
        }
        self.read_choices(&mut reading);
        self.read_host_settings(&mut reading);
        self.read_device_link(&mut reading);
        self.say_what_is_left(&mut reading);
        reading
    }

    /// Free-form options, and libraries, which are flags to nvcc too.
    fn read_command_line(&mut self) -> Reading {
        let mut words = windows_words(&unescape(&self.cuda_compile.take("AdditionalOptions")));
        let for_host =
            windows_words(&unescape(&self.cuda_compile.take("AdditionalCompilerOptions")));
        words.extend(for_host.iter().map(|flag| format!("-Xcompiler={flag}")));
        let libraries = [
            self.cuda_link.take("AdditionalDependencies"),
            self.host_link.take("AdditionalDependencies"),
        ];
        let mut unread = Vec::new();
        for file in values(&libraries.join(";")) {
            let name = file.strip_suffix(".lib").unwrap_or(&file);
            match name {
                _ if name.contains(['\\', '/', '.', UNKNOWN]) => {
                    unread.push(format!("the library `{file}`: it is a Windows file"))
                }
                _ if WINDOWS_LIBRARIES.contains(&&*name.to_lowercase()) || name == "cudadevrt" => {}
                _ => words.push(format!("-l{name}")),
            }
        }
        let mut reading = Reading::of(Compiler::Nvcc, &words);
        let options = &mut reading.configuration.options;
        let (for_msvc, portable): (Vec<_>, Vec<_>) =
            options.list(Key::HostFlags).iter().cloned().partition(|flag| is_for_msvc(flag));
        options.remove(Key::HostFlags);
        portable.iter().for_each(|flag| reading.set(Key::HostFlags, flag));
        let of_linker = windows_words(&unescape(&self.host_link.take("AdditionalOptions")));
        let (for_link_exe, portable): (Vec<_>, Vec<_>) =
            of_linker.into_iter().partition(|it| it.starts_with('/'));
        portable.iter().for_each(|flag| reading.set(Key::LinkFlags, flag));
        unread.extend(
            for_msvc.iter().chain(&for_link_exe).map(|flag| format!("`{flag}`: only MSVC has it")),
        );
        reading.unread.extend(unread);
        reading
    }

    fn read_lists(&mut self, reading: &mut Reading) {
        for &(name, key, of_host) in LISTS {
            let inherits = !self.cuda_compile.is(&format!("UseHost{name}"), "false");
            let inherited = if inherits { self.host_compile.get(of_host) } else { "" };
            for value in values(&format!("{};{inherited}", self.cuda_compile.take(name))) {
                if value.contains(UNKNOWN) {
                    reading.unread.push(format!("`{value}` in {name}: it has no value here"));
                } else if key == Key::Defines && WINDOWS_MACROS.contains(&&*value) {
                    reading.unread.push(format!("the macro {value}: it stands for Windows"));
                } else if !reading.configuration.options.list(key).contains(&value) {
                    reading.set(key, &value);
                }
            }
        }
    }

    fn read_choices(&mut self, reading: &mut Reading) {
        let compile = &mut self.cuda_compile;
        let threads = compile.take("SplitCompileCustomThreads");
        if compile.get("SplitCompile").to_lowercase().contains("custom") {
            compile.set("SplitCompile", threads);
        }
        let choices = [
            ("MaxRegCount", Key::MaxRegisters, &["0"][..]),
            ("SplitCompile", Key::SplitCompile, &["default", "false", "none", "off"]),
            ("FastCompile", Key::FastCompile, &["default", "false", "none", "off"]),
            ("CudaRuntime", Key::Runtime, &[]),
            ("NvccCompilation", Key::Output, &["compile"]),
        ];
        for (name, key, unset) in choices {
            let word = compile.get(name).to_lowercase();
            if key.row().kind.takes(&word) {
                reading.set(key, &word);
            }
            if key.row().kind.takes(&word) || unset.contains(&&*word) {
                compile.take(name);
            }
        }
        if compile.is("TargetMachinePlatform", "64") {
            compile.take("TargetMachinePlatform");
        }
    }

    fn read_host_settings(&mut self, reading: &mut Reading) {
        let mut own_or_inherited = |name, of_host| match self.cuda_compile.take(name) {
            own if own.is_empty() => self.host_compile.get(of_host).to_owned(),
            own => own,
        };
        let optimization = own_or_inherited("Optimization", "Optimization");
        let is_it =
            |words: &[&str; 2]| words.iter().any(|it| it.eq_ignore_ascii_case(&optimization));
        // `AdditionalOptions` come later on the command line.
        let is_set = reading.configuration.options.word(Key::Optimize).is_some();
        if let Some(level) = OPTIMIZATIONS.iter().position(is_it).filter(|_| !is_set) {
            reading.set(Key::Optimize, &level.to_string());
        }
        if own_or_inherited("TypeInfo", "RuntimeTypeInfo").eq_ignore_ascii_case("false") {
            reading.set(Key::HostFlags, "-fno-rtti");
        }
        for &(name, of_host) in ONLY_FOR_MSVC {
            if !own_or_inherited(name, of_host).is_empty() {
                reading.unread.push(format!("the setting {name}: only MSVC has it"));
            }
        }
        let standard = self.host_compile.get("LanguageStandard").trim_start_matches("stdcpp");
        if reading.configuration.options.word(Key::Std).is_none()
            && Key::Std.row().kind.takes(standard)
        {
            reading.set(Key::Std, standard);
        }
    }

    fn read_device_link(&mut self, reading: &mut Reading) {
        let configuration = &mut reading.configuration;
        let is_resolved = self.cuda_link.take("PerformDeviceLink").to_lowercase().parse().ok();
        if let Some(is_resolved) = is_resolved.filter(|_| configuration.options.is_on(Key::Rdc)) {
            configuration.options.add(Key::ResolveDeviceSymbols, Value::Switch(is_resolved));
        }
        let has_targets = configuration.archs.code(&[]).iter().any(|it| matches!(it, Code::Lto(_)));
        let is_asked = self.cuda_link.take_switch(LINK_TIME_OPTIMIZATION);
        let is_debug =
            configuration.options.is_on(Key::Debug) || self.cuda_link.is("GPUDebugInfo", "true");
        if has_targets && (is_asked || is_debug) {
            configuration.archs =
                ArchList::with_final_code(&configuration.archs, &[], Code::Machine);
        }
        match (is_asked || has_targets, is_debug) {
            (true, true) => {
                reading.unread.push("device LTO: it is off under GPUDebugInfo".to_owned())
            }
            (true, false) if is_asked && configuration.options.output() != Output::Ptx => {
                reading.set(Key::Lto, "")
            }
            _ => {}
        }
    }

    fn say_what_is_left(mut self, reading: &mut Reading) {
        let link_flags = windows_words(&unescape(&self.cuda_link.take("AdditionalOptions")));
        let compiled_with = &reading.configuration.options;
        let repeated: Vec<_> =
            compiled_with.iter().flat_map(|(key, _)| compiled_with.flags_of(key)).collect();
        link_flags
            .iter()
            .filter(|it| !repeated.contains(it))
            .for_each(|it| reading.set(Key::LinkFlags, it));
        self.cuda_link.take("GPUDebugInfo");
        for (item, metadata) in [("CudaCompile", self.cuda_compile), ("CudaLink", self.cuda_link)] {
            let bears = |(name, value): &(String, String)| {
                !value.trim().is_empty()
                    && !NO_BEARING.iter().any(|it| it.eq_ignore_ascii_case(name))
            };
            let left = metadata.into_settings().filter(bears);
            reading.unread.extend(left.map(|(name, value)| {
                format!("`{}` as {item}'s {name}: no option stands for it", value.trim())
            }));
        }
    }
}

/// MSVC also takes a dash for a slash, and a warning's number as a word of its own.
fn is_for_msvc(flag: &str) -> bool {
    let has_its_name = |name: &str| MSVC_FLAGS.iter().any(|start| name.starts_with(start));
    flag.starts_with('/')
        || flag.parse::<u32>().is_ok()
        || flag.strip_prefix('-').is_some_and(has_its_name)
}
