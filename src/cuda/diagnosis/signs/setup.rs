//! Signs of trouble before any source is read: the machine, options, hosts and build systems.

use super::signs;
use crate::cuda::diagnosis::judges::{hosts, options};

pub const SIGNS: &[super::Sign] = signs! {
    Machine => {
        DiskFull by Anyone: ["No space left on device", "Disk quota exceeded", "not enough space on the disk", "File too large"]
            r"^(?:[^#]*(?:[:\]] '?|There is ))?(?:No space|Disk quota|not enough space|File too large)"
            => Say("Free space where the build and `TMPDIR` write; `cuprobe cache` shows and prunes cuprobe's share.");
        CompilerKilled by Outsider: ["died due to signal", "terminated program", "terminated with signal", "Killed"]
            r"signal (?:1|2|9|15)\b|(?:Killed|Terminated|Interrupt|Hangup) signal terminated|(?:^|: |\d +)Killed(?:$| {2}| \(program)"
            => Say("It was most likely killed for its memory: lower `-j` (`MAX_JOBS` for PyTorch extensions) and nvcc's `--threads`, or build fewer archs at once.");
        OutOfMemory by Outsider: ["memory exhausted", "out of memory allocating", "Memory allocation failure", "LLVM ERROR: out of memory", "Catastrophic error: out of memory", "fork: ", "Cannot allocate memory"]
            r"emory|temporarily unavailable"
            => Say("Lower `-j`, or raise the limits on memory and processes (`ulimit -a`).");
        OutOfMemory by Source: [": Cannot allocate memory", "catastrophic error: out of memory", "C1060"]
            => Say("Lower `-j`, or raise the limits on memory and processes (`ulimit -a`).");
        IoFault by Anyone: [": Input/output error", ": Too many open files", ": Stale file handle", ": Read-only file system", ": Text file busy", "Could not open output file", "error while writing generated"]
            => Say("Check that the build folder and `TMPDIR` are writable and have space, and build again.");
    }
    Premise => {
        HostCompilerTooOld by ToolWarning: ["is not supported with the configured host compiler"]
            r"-std=c\+\+(\d+) flag" => Ask(hosts::std_dropped);
        OptionDropped by ToolWarning: ["ignoring option", "overrides"]
            r"Option (--[\w-]+) .*is not compatible|overrides '(-[\w-]+)" => Ask(options::dropped);
    }
    Remark => {
        ArchDeprecated by ToolWarning: ["Support for offline compilation", "architectures are deprecated"]
            => Ask(options::arch_deprecated);
        OptionOverridden by ToolWarning: ["adjusting per thread register count"] r"bound of (\d+)"
            => Say("Set `max_registers` to {1}, which is what ptxas used.");
    }
    Explains(&[Known::FeatureNeedsArch]) => {
        NativeWithoutGpu by ToolWarning: ["Cannot find valid GPU for"]
            => Say("Name the archs, such as `-arch=sm_80`, when the build machine has no GPU.");
    }
    Cause => {
        ArchUnknown by Nvcc: ["Unsupported gpu architecture", "is not defined for option"]
            r"(?:architecture|Value) '(?:sm|compute|lto)_(\w+)'" => Ask(options::arch_refused);
        ArchUnknown by Ptxas: ["is not defined for option"] r"Value 'sm_(\w+)'" => Ask(options::arch_refused);
        ArchRemoved by Tool: ["is supported by CUDA versions between"] r"GPU arch sm_(\w+)" => Ask(options::arch_refused);
        ArchUnknown by Tool: ["nsupported CUDA gpu architecture"] r"architecture: sm_(\w+)" => Ask(options::arch_unknown_to_clang);
        ArchListInvalid by Nvcc: ["Unsupported gpu architecture", "gpu-architecture"] r"'(?:compute_)?(?:native|all|all-major)'"
            => Say("Name the archs: `all` needs CUDA 11.5 and CMake 3.23, and `native` CUDA 11.6 and CMake 3.24.");
        ArchListInvalid by Nvcc: ["Unsupported gpu architecture", "gpu-architecture", "gpu-code"] r"Unsupported|Value '"
            => Say("Write each arch without a dot or brackets, as `compute_86` for nvcc or `86` for CMake, and check what each variable in the list holds.");
        ArchListInvalid by Ptxas: ["SM version specified by .target is higher"]
            => Say("Give ptxas an `-arch` at least as new as the PTX file's `.target`.");
        StdUnknown by Nvcc: ["is not defined for option"] r"Value '(\w+\+\+\w+)' .* 'std'" => Ask(options::std_unknown_to_nvcc);
        StdUnknown by Outsider: ["-std="] r"error: (?:invalid value '.*' in|unrecognized command.line option) '-std=(\w+\+\+\w+)'"
            => Ask(options::std_unknown_to_host);
        HostFlagNotForwarded by Nvcc: ["Unknown option", "is not defined for option"]
            r"Unknown option '(-?(?:f[\w-]|W|m[a-z]+[\d.=]|mno-|pthread|pipe|pedantic|rdynamic|ggdb)[^']*)'" => Ask(options::not_forwarded);
        FlagConflict by Tool: ["unrecognized command", "unknown argument"] r"'(-gencode|--generate-code|-Xcompiler|-Xptxas|-ccbin|-rdc|--expt-|--extended-lambda|--?use_fast_math)"
            => Say("A flag of nvcc's was given to the host compiler: keep it to CUDA sources (`$<COMPILE_LANGUAGE:CUDA>` in CMake).");
        OptionUnknown by Tool: ["Unknown option", "unrecognized command", "unknown argument", "unsupported option", "is not defined for option"]
            r"(?:option|argument):? '-*([^'=]+)" => Ask(options::unknown);
        OptionConflict by Nvcc: ["is not compatible with", "is not allowed when", "conflicts with", "Incompatible code generation"]
            => Ask(options::conflict);
        FlagConflict by Nvcc: ["redefinition of argument"] r"argument '(.*)'" => Say("Pass `--{1}` once only.");
        FlagConflict by Nvcc: ["A single input file is required", "know what to do with"]
            => Say("nvcc took a flag for a file: pass host flags through `-Xcompiler`, and libraries that do not end in `.a` or `.so` through `-Xlinker`.");
        FlagConflict by Nvcc: ["in PATH different than the one specified"]
            => Say("Build from the x64 Native Tools prompt, whose `cl.exe` is the 64-bit one, or leave out `-ccbin`.");
        NvccBug by Tool: ["compute_90aa"] => Say("Add machine code (`90a` in place of `90a-virtual`), or use CUDA 12.9.");

        HostCompilerTooNew at Preprocess by Source: ["unsupported GNU version"]
            r"host_config\.h.*later than (\d+)" => Ask(hosts::gcc_refused);
        HostCompilerTooNew at Preprocess by Source: ["clang version"]
            r"host_config\.h.*unsupported.* less than (\d+)" => Ask(hosts::clang_refused);
        HostCompilerTooNew at Preprocess by Source: ["unsupported Microsoft Visual Studio version"]
            r"host_config\.h" => Ask(hosts::msvc_refused);
        HostCompilerTooNew by Source: ["STL1002"] r"yvals_core\.h.*expected CUDA (\d+\.\d+)"
            => Say("Use CUDA {1} or newer, or an older MSVC toolset (14.39 for CUDA 11.6 to 12.3). `-allow-unsupported-compiler` does not turn this check off.");
        HostCompilerUnsupported at Preprocess by Source: ["UNSUPPORTED COMPILER", "ICC", "ICX", "libc++ is not supported"]
            r"host_(?:config|defines)\.h.*(?i:unsupported|not supported)"
            => Say("Use gcc, or clang with libstdc++, as the host compiler; on Windows, MSVC.");
        HostCompilerUnsupported by Nvcc: ["Host compiler targets unsupported OS"]
            => Say("On Windows nvcc takes only MSVC, never MinGW, Cygwin or MSYS2's gcc: build from the x64 Native Tools prompt, with its 64-bit `cl.exe` as the host compiler.");
        HostCompilerUnsupported by Source: ["asm operand type size(8)"] r"^[A-Z]:.*\\CUDA\\v.*constraint 'r'"
            => Say("This `cl.exe` builds for 32 bits: build from the x64 Native Tools prompt.");
        HostCompilerMissing at Configure by Outsider: ["Microsoft Visual C++ 14.0 or greater is required"]
            => Say("Install Visual Studio's C++ build tools, in a version that the toolkit takes.");
        HostCompilerMissing at Options by Outsider: ["No supported gcc/g++ host compiler found"]
            => Say("Install a `g++` that this toolkit takes, and pass it with `-ccbin` (`CMAKE_CUDA_HOST_COMPILER`).");
        HostCompilerMissing by Nvcc: ["cl.exe", "Could not set up the environment for Microsoft"]
            => Say("Install Visual Studio's C++ tools, and build from the x64 Native Tools prompt or pass `-ccbin` the folder of `cl.exe`. MinGW cannot be nvcc's host.");
        HostCompilerMissing at Options by Tool: ["cannot execute", "error trying to exec"] r"'cc1plus'"
            => Say("Install the `g++` of the same version as this `gcc`, or point `-ccbin` at one.");
        ToolkitNotFound at DeviceCompile by Outsider: ["cicc: not found", "cicc: command not found", "cicc: No such file"]
            => Say("Call nvcc by its real path, not through a link, and install the toolkit's `nvvm` folder.");
        ToolkitMix at Frontend by Outsider: ["Command-line error: invalid option"] r"--(?:orig_src_path_name|static-host-stub|device-hidden-visibility)"
            => Say("nvcc ran the `cudafe++` or `cicc` of an older toolkit: keep one toolkit on `PATH`, and call its nvcc by its real path.");
        ToolkitNotFound by Tool: ["cannot find CUDA installation", "cannot find libdevice"]
            => Say("Pass `--cuda-path` a folder with `bin`, `include`, `lib64` and `nvvm`.");
        ToolkitNotFound at Configure by Outsider: ["nvcc: not found", "nvcc: command not found", "nvcc: No such file", "nvcc: Command not found", "CUDA_HOME environment variable is not set", "Errno 2"]
            r"nvcc|CUDA_HOME"
            => Say("Install a full toolkit, set `CUDA_HOME` to it and put its `bin` on `PATH`; `cuprobe detect` lists those at hand.");
        TorchMismatch at Configure by Outsider: ["mismatches the version that was used to compile"]
            r"version \((\d+\.\d+)\)|(\d+\.\d+)', '\d" => Say("Point `CUDA_HOME` at a toolkit of the version that `torch.version.cuda` prints, or install a PyTorch built for CUDA {1}.");
        TorchMismatch at Configure by Outsider: ["No module named"] r"^ModuleNotFoundError: No module named 'torch'"
            => Say("Install PyTorch first, and pass pip `--no-build-isolation` so that the build sees it.");
        HostCompilerTooNew at Configure by Outsider: ["is greater than the maximum required version by CUDA"] r"^RuntimeError"
            => Say("Set `CC` and `CXX` to a compiler within the range that the message gives.");
        ArchListInvalid at Configure by Outsider: ["Unknown CUDA arch", "Unknown CUDA Architecture Name"]
            => Say("Set `TORCH_CUDA_ARCH_LIST` to archs that this PyTorch knows, such as `8.0 9.0+PTX`, or upgrade PyTorch.");
        NativeWithoutGpu at Configure by Outsider: ["arch_list[-1] += "]
            => Say("PyTorch found no GPU to build for: set `TORCH_CUDA_ARCH_LIST`, such as `8.0 9.0+PTX`.");
        NativeWithoutGpu by Cmake: ["no GPU was detected", "no NVIDIA GPU was detected"]
            => Say("Name the archs, such as `-DCMAKE_CUDA_ARCHITECTURES=80`, when the build machine has no GPU.");
        ToolkitNotFound by Cmake: ["No CUDA toolset found"]
            => Say("Copy the toolkit's `extras/visual_studio_integration/MSBuildExtensions` into Visual Studio's `BuildCustomizations`, or pass `-T cuda=PATH`, or use `-G Ninja`.");
        ToolkitNotFound at Configure by Anyone: ["The CUDA Toolkit directory", "The CUDA Toolkit v", "MSB4019"] r"CUDA.* (?:does not exist|was not found)"
            => Say("Install the toolkit that the project names, with its Visual Studio integration, and set `CUDA_PATH` or `CudaToolkitDir` to it.");
        ApiRemoved at Configure by Outsider: ["nvToolsExt"] r"^CMake Error|^CUDA::nvToolsExt$"
            => Say("Link `CUDA::nvtx3` (CMake 3.25) and include `<nvtx3/nvToolsExt.h>`: CUDA 12.9 removed the nvToolsExt library.");
        CmakeTooOld by Cmake: ["requires the language dialect", "or higher is required"] r"dialect 'CUDA|CMake \S+ or higher"
            => Say("Use a newer CMake (3.18 for CUDA's C++17, 3.25.2 for C++20), with a toolkit that has the standard.");
        CmakeTooOld at Configure by Outsider: ["CUDA_cublas_device_LIBRARY (ADVANCED)"]
            => Say("Use CMake 3.12.2 or newer, in a fresh build folder: older ones look for a library that CUDA 10 removed.");
        LibraryMissing at Configure by Outsider: ["_LIBRARY (ADVANCED)"] r"^CUDA_(\w+)_LIBRARY"
            => Say("Install the development package of {1} for this toolkit, or pass its path as `-DCUDA_{1}_LIBRARY`.");
    }
    // The host compiler's own error comes before this line, and says more.
    Unrecognised => {
        HostCompilerMissing by Nvcc: ["Failed to preprocess host compiler properties"]
            => Say("Check that the compiler named by `-ccbin`, or else `gcc`, exists and takes the host flags.");
    }
    Symptom => {
        ToolkitNotFound by Cmake: ["CMAKE_CUDA_COMPILER", "nvcc", "Could NOT find CUDA", "CUDA_TOOLKIT_ROOT_DIR", "CUDA Toolkit"]
            r"could be found|not a full path|The CMAKE_CUDA_COMPILER:$|Failed to find|(?i:could not find)|Specify CUDA|not found"
            => Say("Pass `-DCMAKE_CUDA_COMPILER=PATH/bin/nvcc` and `-DCUDAToolkit_ROOT=PATH`, in a fresh build folder; `cuprobe detect` lists the toolkits at hand.");
        ArchListInvalid by Cmake: ["CUDA_ARCHITECTURES", "Failed to detect a default CUDA architecture"]
            => Say("Pass `-DCMAKE_CUDA_ARCHITECTURES=80`, or your own list, in a fresh build folder. If it was set, check that nvcc works with this host compiler.");
        CompilerCheckFailed by Cmake: ["CUDA compiler"]
            => Say("Compile an empty `.cu` file with the same nvcc and host compiler to see why; `-DCMAKE_CUDA_HOST_COMPILER` chooses another host.");
        PackageMissing by Cmake: ["Could NOT find", "package configuration file provided by", "configuration file for package"]
            r"Could NOT find ([\w+-]+)|(?:provided by|for package) '([^']+)'"
            => Say("Install the development package of {1}, in a version that the project takes. If it is installed, pass its folder as `-DCMAKE_PREFIX_PATH`; or turn off the part of the project that needs it.");
        PackageMissing by Cmake: ["required package was not found", "required packages were not found"]
            => Say("Install the development package that `pkg_check_modules` asks for, or put the folder of its `.pc` file on `PKG_CONFIG_PATH`.");
        SourceMissing by Cmake: ["Cannot find source file", "which is not an existing directory", "The source directory"]
            r"Cannot find source file|add_subdirectory"
            => Say("Correct the name, or add what is missing; a submodule needs `git submodule update --init`.");
        NoRepository by Cmake: ["git", "Git"] r"(?i)\bgit (?:describe|rev-parse|log)\b|not a git repository"
            => Say("Build in a git checkout, or give the project its version in another way, such as a `-D` variable.");
    }
    // Many builds ask git, and carry on without its answer.
    Hearsay => {
        NoRepository at Configure by Outsider: ["not a git repository"] r"^fatal: "
            => Say("Build in a git checkout, or give the project its version in another way, such as a variable.");
    }
};
