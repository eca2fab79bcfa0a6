//! The causes that a cell or a run can have, each with the status that it gives.

use crate::cuda::status::{Cause, Problem, Setback, Stage, Status};

macro_rules! causes {
    ($($status:ident { $($variant:ident $name:literal $about:literal;)+ })+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Known { $($($variant,)+)+ }

        pub const CAUSES: &[Row] = &[$($(
            Row { known: Known::$variant, name: $name, status: Status::$status, about: $about },
        )+)+];
    };
}

pub struct Row {
    known: Known,
    pub name: &'static str,
    /// `Built` for a warning.
    pub status: Status,
    pub about: &'static str,
}

causes! {
    Incompatible {
        HostCompilerTooNew "host-compiler-too-new" "The toolkit refuses this version of the host compiler.";
        HostCompilerTooOld "host-compiler-too-old" "The host compiler is too old for the toolkit, or for the C++ standard.";
        HostCompilerUnsupported "host-compiler-unsupported" "The toolkit takes no version of this host compiler, as with MinGW.";
        ArchRemoved "arch-removed" "The arch was dropped before this toolkit.";
        ArchUnknown "arch-unknown" "The arch is newer than the compiler, or does not exist.";
        StdUnknown "std-unknown" "The compiler does not have this C++ standard.";
        OptionUnknown "option-unknown" "The compiler does not have this option or value.";
        OptionDropped "option-dropped" "The compiler ignored an option, with a warning.";
        OptionConflict "option-conflict" "The compiler refuses these options together.";
        NoKernelImage "no-kernel-image" "Error 209: no machine code for this GPU, and no PTX at or below it.";
        PtxTooNew "ptx-too-new" "Error 222: the PTX is newer than the driver.";
        DriverTooOld "driver-too-old" "Error 35: the driver is older than the runtime's major version, or absent.";
    }
    Failed {
        StdlibTooNew "stdlib-too-new" "The compiler cannot parse the host's C or C++ library headers.";
        GlibcTooNew "glibc-too-new" "glibc 2.41 and later declare math functions that CUDA's headers declare otherwise.";
        HostIntrinsicsUnknown "host-intrinsics-unknown" "nvcc's front end lacks a built-in that the host's intrinsics headers use.";
        StdTooOld "std-too-old" "The source or a header needs a later C++ standard.";
        ApiRemoved "api-removed" "The source uses a name or header that this toolkit no longer has.";
        ApiChanged "api-changed" "A function has other parameters in this toolkit.";
        ApiTooNew "api-too-new" "The source uses a name, header or instruction of a later toolkit.";
        DefaultChanged "default-changed" "The same flags mean something else in this toolkit.";
        FeatureNeedsArch "feature-needs-arch" "An instruction or intrinsic does not exist on one of the archs.";
        NativeWithoutGpu "native-without-gpu" "`native` found no GPU, and nvcc fell back to its default arch.";
        FlagMissing "flag-missing" "The source needs an option that is not set.";
        FlagConflict "flag-conflict" "A flag cannot be used with CUDA sources, or with another flag.";
        WarningAsError "warning-as-error" "A warning was made an error.";
        HostFlagNotForwarded "host-flag-not-forwarded" "A flag of the host compiler was given to nvcc itself.";
        IncludeMissing "include-missing" "The source uses a name without including its header.";
        HeaderMissing "header-missing" "A header is not installed, or not on the include path.";
        HostCodeOnDevice "host-code-on-device" "Device code uses a host function or variable, or the reverse.";
        NotCompiledAsCuda "not-compiled-as-cuda" "CUDA source was given to a plain C++ compiler.";
        Redefinition "redefinition" "The source defines what CUDA or another file defines too.";
        ResourceLimit "resource-limit" "A kernel needs more shared or constant memory, registers or parameter space than there is.";
        NvccBug "nvcc-bug" "A fault in this toolkit breaks a valid build.";
        CompilerCrash "compiler-crash" "A compiler crashed on this source.";
        ClangToolkitMismatch "clang-toolkit-mismatch" "clang's CUDA support does not fit this toolkit.";
        ToolkitMix "toolkit-mix" "Parts of different toolkits are used together.";
        ToolkitNotFound "toolkit-not-found" "The build system cannot find the toolkit, or a part of it.";
        HostCompilerMissing "host-compiler-missing" "nvcc cannot run the host compiler.";
        CompilerCheckFailed "compiler-check-failed" "CMake could not build its test program.";
        ArchListInvalid "arch-list-invalid" "The build system has no arch list, or one that it cannot read.";
        CmakeTooOld "cmake-too-old" "This CMake does not know the toolkit, the standard or the project's needs.";
        PackageMissing "package-missing" "CMake cannot find a package that the project requires.";
        SourceMissing "source-missing" "A build file names a source or a folder that is not there.";
        NoRepository "no-repository" "The build asks git about sources that are in no repository, as a project's copy is not.";
        TorchMismatch "torch-mismatch" "An extension's toolchain does not fit the installed PyTorch.";
        LibraryMissing "library-missing" "A library is not linked, or cannot be found.";
        DeviceLinkMissing "device-link-missing" "Relocatable device code was linked without the device link step.";
        UndefinedSymbol "undefined-symbol" "Nothing that is linked defines a symbol.";
        BinaryTooLarge "binary-too-large" "The GPU code takes a binary past 2 GiB.";
        SystemLibraryTooOld "system-library-too-old" "The C or C++ library at hand is older than the one built against.";
        KernelNotFound "kernel-not-found" "Errors 13, 98 and 500: a kernel or device variable was not loaded for this GPU.";
        NvrtcArchUnknown "nvrtc-arch-unknown" "The NVRTC library that is loaded lacks the GPU's arch.";
        InvalidPtx "invalid-ptx" "Errors 218 and 200: the driver cannot compile or load the GPU code.";
        IllegalAddress "illegal-address" "Errors 700 and 716: a kernel used a bad or misaligned address.";
        KernelFault "kernel-fault" "Errors 715 and 719: a kernel trapped or ran an illegal instruction.";
        DeviceAssert "device-assert" "Error 710: an assertion failed in a kernel.";
        LaunchInvalid "launch-invalid" "Errors 9, 701 and 720: the GPU cannot launch a kernel with this size.";
        LaunchTimeout "launch-timeout" "Error 702: the display's watchdog ended a kernel.";
        GpuOutOfMemory "gpu-out-of-memory" "Error 2: the GPU's memory is used up.";
        NoGpuCode "no-gpu-code" "Nothing that a project built holds GPU code: it turned CUDA off.";
        CodeMissing "code-missing" "A project's binary lacks code that the arch list asks for. It is a warning if only one of its objects does.";
        OtherToolkit "other-toolkit" "Another toolkit than the cell's made a project's GPU code.";
        OtherHostCompiler "other-host-compiler" "Another host compiler than the cell's made a project's binary.";
        OptionIgnored "option-ignored" "A CMake project's own settings undo an option. It is a warning if they do so for only some sources, or if the project compiles CUDA by rules of its own.";
        TestsNotListed "tests-not-listed" "The arguments of `ctest` choose no test.";
        TestNotBuilt "test-not-built" "The program of one of CTest's tests does not exist.";
        WrongResult "wrong-result" "A probe's check did not hold, or a test's output or outcome is not what CTest expects.";
        NothingChecked "nothing-checked" "A harness probe ended without a check.";
        NotReported "not-reported" "The program exited 0 in the middle of a harness probe, or before it.";
        CudaError "cuda-error" "A CUDA call in a harness probe failed, with an error that has no cause of its own.";
        Exception "exception" "A harness probe threw an exception.";
        ExitStatus "exit-status" "The program exited with a failure, and its output shows no other cause.";
        Crash "crash" "A signal ended the program, and its output shows no other cause.";
        Timeout "timeout" "The program did not end within its `timeout`.";
        SanitizerFinding "sanitizer-finding" "compute-sanitizer reported an error.";
        Unknown "unknown" "Not recognised. The message is the log's decisive line.";
    }
    Error {
        ToolchainUnavailable "toolchain-unavailable" "A toolkit, compiler or build tool is neither on this machine nor to be had from the channel.";
        ToolchainBroken "toolchain-broken" "A toolkit is incomplete, or a host compiler cannot build plain C++.";
        LibraryNotInstalled "library-not-installed" "One of the machine's own toolkits lacks a CUDA library.";
        DownloadFailed "download-failed" "A package or the channel's index could not be fetched.";
        InstallFailed "install-failed" "A toolchain could not be put into the cache.";
        CompilerTimeout "compiler-timeout" "A compiler or a build system reached its time limit.";
        CompilerKilled "compiler-killed" "A compiler was ended from outside, most often for lack of memory.";
        OutOfMemory "out-of-memory" "A tool could not get memory, or start a process.";
        DiskFull "disk-full" "A disk or quota is full.";
        IoFault "io-fault" "A tool could not use the file system.";
        IoError "io-error" "cuprobe itself could not read or write a file.";
        CodeUnreadable "code-unreadable" "cuprobe cannot read the GPU code that a project built. For other probes it is a warning.";
        LibraryNotCarried "library-not-carried" "The program loads a library that a bundle cannot carry.";
        OtherCpu "other-cpu" "The bundle was built for another CPU architecture.";
        GlibcTooOld "glibc-too-old" "A bundle's program needs a newer glibc than this machine has.";
        CannotRun "cannot-run" "A program or a test could not be started or judged.";
        GpuMissing "gpu-missing" "A GPU that was asked for is not there.";
        NoDevice "no-device" "Error 100: the driver shows no GPU.";
        DriverMismatch "driver-mismatch" "Errors 803 and 804: `libcuda` does not fit the kernel module.";
        DriverBroken "driver-broken" "Errors 34, 802 and 999: the driver is missing or does not start.";
        GpuUnavailable "gpu-unavailable" "Errors 46 and 214: the GPU is taken or faulty.";
    }
    Skipped {
        NeedsNotMet "needs-not-met" "The toolkit, the standard or the GPU does not meet the probe's `needs`.";
        NoSpelling "no-spelling" "The compiler or the build system has no way to be told an option or an arch.";
        ProbeSkipped "probe-skipped" "The probe or the test skipped itself.";
        SanitizerMissing "sanitizer-missing" "No compute-sanitizer was found.";
        SanitizerUnsupported "sanitizer-unsupported" "compute-sanitizer does not support this GPU.";
    }
    Built {
        HostCompilerForced "host-compiler-forced" "The host compiler is past the toolkit's limit, and was forced.";
        ArchDeprecated "arch-deprecated" "The next major toolkit drops one of the archs.";
        PtxUnassemblable "ptx-unassemblable" "A PTX-only target holds what ptxas refuses for it.";
        OptionOverridden "option-overridden" "The compiler adjusted an option, or ignored a verbatim flag.";
        LtoOffUnderDebug "lto-off-under-debug" "Device LTO is off under `debug`, as in nvcc.";
        LtoUnused "lto-unused" "Device LTO had no effect, since no machine code is linked.";
        CodeDropped "code-dropped" "Code was compiled, and the device link left it out.";
        NoTest "no-test" "A project has no test, and does not say `test: none`. That fails a `strict` run.";
        CodeExtra "code-extra" "A project built code that was not asked for.";
        DebugCodeInRelease "debug-code-in-release" "A project built `-G` code, and neither `debug` nor `args` asks for a debug build.";
    }
}

impl Known {
    pub fn of(problem: &Problem) -> Option<Self> {
        CAUSES.iter().find(|row| row.name == problem.cause.name()).map(|row| row.known)
    }

    pub fn row(self) -> &'static Row {
        &CAUSES[self as usize]
    }

    pub const fn cause(self) -> Cause {
        Cause::named(CAUSES[self as usize].name)
    }

    pub fn problem(self, stage: Stage, message: impl Into<String>) -> Problem {
        Problem::new(stage, self.cause(), message)
    }

    pub fn setback(self, stage: Stage, message: impl Into<String>) -> Setback {
        self.problem(stage, message).ending_in(self.row().status)
    }
}
