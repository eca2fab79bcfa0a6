//! Signs from the loader, the driver and running programs, and what is left when none fits.

use super::signs;
use crate::cuda::diagnosis::judges::run;

pub const SIGNS: &[super::Sign] = signs! {
    Cause => {
        NoKernelImage at Load by Anyone: ["no kernel image is available", "cudaErrorNoKernelImageForDevice", "CUDA_ERROR_NO_BINARY_FOR_GPU"]
            => Ask(run::no_kernel_image);
        KernelNotFound at Load by Anyone: ["invalid device function", "invalid device symbol", "named symbol not found", "cudaErrorInvalidDeviceFunction", "cudaErrorInvalidSymbol", "cudaErrorSymbolNotFound"]
            => Say("Most often the code was not built for this GPU: add its arch to the list; `cuprobe inspect` shows what a binary holds. If it is there, check that one toolkit built and linked everything.");
        FeatureNeedsArch at Run by Anyone: ["without CUTE_ARCH_"] r"_SM(\d+)A_ENABLED"
            => Say("Build for sm_{1}a: CUTLASS leaves this instruction out for plain sm_{1}.");
        NvrtcArchUnknown at Run by Anyone: ["invalid value for --gpu-architecture"]
            => Say("Load the NVRTC of a toolkit that has this GPU's arch; with PyTorch or CuPy, install the build for such a CUDA version.");
        PtxTooNew at Load by Anyone: ["compiled with an unsupported toolchain", "cudaErrorUnsupportedPtxVersion", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"]
            => Ask(run::ptx_too_new);
        DriverTooOld at Load by Anyone: ["CUDA driver version is insufficient", "cudaErrorInsufficientDriver", "NVIDIA driver on your system is too old"]
            => Ask(run::driver_too_old);
        DriverMismatch at Load by Anyone: ["unsupported display driver / cuda driver combination", "cudaErrorSystemDriverMismatch", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"]
            => Say("A `libcuda` from a `compat` folder shadows the driver's own: take it off `LD_LIBRARY_PATH` and out of `/etc/ld.so.conf.d`.");
        DriverMismatch at Load by Anyone: ["forward compatibility was attempted", "cudaErrorCompatNotSupportedOnDevice", "CUDA_ERROR_COMPAT_NOT_SUPPORTED"]
            => Say("A `compat` `libcuda` works only on data-center GPUs: take it off the loader's path, or install a newer driver.");
        DriverMismatch at Load by Anyone: ["Driver/library version mismatch"]
            => Say("The driver was updated under a loaded kernel module: reload the module, or reboot.");
        NoDevice at Load by Anyone: ["no CUDA-capable device is detected", "cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE", "No CUDA GPUs are available"]
            => Say("Check that `CUDA_VISIBLE_DEVICES` is not empty, that the job or container was given a GPU, and that `nvidia-smi` lists it.");
        DriverBroken at Load by Anyone: ["CUDA driver is a stub library", "cudaErrorStubLibrary", "CUDA_ERROR_STUB_LIBRARY"]
            => Say("Take the toolkit's `stubs` folder off `LD_LIBRARY_PATH` and the run path: it is for linking only.");
        DriverBroken at Load by Anyone: ["system not yet initialized", "cudaErrorSystemNotReady", "CUDA_ERROR_SYSTEM_NOT_READY"]
            => Say("Start `nvidia-fabricmanager`, in the same version as the driver.");
        DriverBroken at Load by Anyone: ["libcuda.so.1: cannot open", "Found no NVIDIA driver", "communicate with the NVIDIA driver", "CUDA unknown error", "cudaErrorUnknown", "CUDA_ERROR_UNKNOWN"]
            => Say("Check that `nvidia-smi` works here, and that the `nvidia_uvm` module is loaded; in a container, pass `--gpus all`.");
        GpuUnavailable at Load by Anyone: ["busy or unavailable", "cudaErrorDevicesUnavailable"]
            => Say("Another process holds this GPU in exclusive mode: wait for it, or choose another GPU.");
        GpuUnavailable at Run by Anyone: ["uncorrectable ECC error", "cudaErrorECCUncorrectable", "GPU has fallen off the bus"]
            => Say("The GPU is faulty: take it out of service, and check it with `cuprobe audit`.");
        ToolkitMix at Load by Anyone: ["__nvJitLink"] r"(?:undefined symbol:|symbol) __nvJitLink\w+?_(\d+)_(\d+)"
            => Say("An older `libnvJitLink` comes first: take its toolkit off `LD_LIBRARY_PATH`, so that the one of CUDA {1}.{2} or newer is loaded.");
        DeviceLinkMissing at Load by Anyone: ["undefined symbol: __cudaRegisterLinkedBinary"]
            => Say("Link the library with nvcc, or add the object that `nvcc -dlink` makes (`CUDA_RESOLVE_DEVICE_SYMBOLS` in CMake).");
        TorchMismatch at Load by Anyone: ["undefined symbol: _Z"] r"symbol: _ZNK?(?:3c10|2at|5torch|6caffe2)"
            => Say("The extension was built for another PyTorch: rebuild it against the installed one (`pip install --no-build-isolation --no-cache-dir --force-reinstall --no-deps`).");
        UndefinedSymbol at Load by Anyone: ["undefined symbol: "] r"(?:lookup error|Error): .*undefined symbol"
            => Say("The library that is loaded is not the one built against: `ldd` shows which it is. Rebuild against it, with its `_GLIBCXX_USE_CXX11_ABI` for a C++ name.");
        SystemLibraryTooOld at Load by Anyone: ["GLIBC", "CXXABI"] r"version '((?:GLIBC|CXXABI)\w*_[\d.]+)' not found"
            => Say("The library that is loaded lacks {1}: build with an older host compiler or sysroot, or put the compiler's own `libstdc++` first on `LD_LIBRARY_PATH`.");
        LibraryMissing at Load by Anyone: ["cannot open shared object file"] r"([^\s:'/]+): cannot open"
            => Say("Install `{1}` in exactly that version, and put its folder on `LD_LIBRARY_PATH` or the program's run path.");
        InvalidPtx at Load by Anyone: ["PTX JIT compilation failed", "cudaErrorInvalidPtx", "CUDA_ERROR_INVALID_PTX", "device kernel image is invalid", "cudaErrorInvalidKernelImage"]
            => Say("Build machine code for this GPU, with a toolkit of no later major version than the driver, so that ptxas names the fault at build time.");
        IllegalAddress at Run by Anyone: ["illegal memory access", "misaligned address", "cudaErrorIllegalAddress", "cudaErrorMisalignedAddress", "CUDA_ERROR_ILLEGAL_ADDRESS", "= Invalid __"]
            => Say("Build with `-lineinfo` and run under `compute-sanitizer`, which names the kernel and the line.");
        KernelFault at Run by Anyone: ["unspecified launch failure", "an illegal instruction was encountered", "cudaErrorLaunchFailure", "cudaErrorIllegalInstruction", "CUDA_ERROR_LAUNCH_FAILED"]
            => Say("Build with `-lineinfo` and run under `compute-sanitizer`; look for a `__trap()`, a stack overflow, or code for another arch.");
        DeviceAssert at Run by Anyone: ["], thread: [", "device-side assert triggered", "cudaErrorAssert", "CUDA_ERROR_ASSERT"] r"(?i)assert"
            => Say("Mend what the kernel's assertion reports; `CUDA_LAUNCH_BLOCKING=1` shows which launch it was.");
        LaunchInvalid at Run by Anyone: ["too many resources requested for launch", "cudaErrorLaunchOutOfResources", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"]
            => Say("A block's threads need more than 65,536 registers: launch fewer threads, or add `__launch_bounds__` or `-maxrregcount`.");
        LaunchInvalid at Run by Anyone: ["invalid configuration argument", "cudaErrorInvalidConfiguration"]
            => Say("Launch 1 to 1,024 threads a block, and a grid with no side of 0 and at most 65,535 in y and z.");
        LaunchInvalid at Run by Anyone: ["too many blocks in cooperative launch", "cudaErrorCooperativeLaunchTooLarge"]
            => Say("Launch at most `cudaOccupancyMaxActiveBlocksPerMultiprocessor` blocks for each multiprocessor.");
        LaunchTimeout at Run by Anyone: ["the launch timed out", "cudaErrorLaunchTimeout", "CUDA_ERROR_LAUNCH_TIMEOUT"]
            => Say("Split the kernel into shorter launches, or use a GPU that drives no display.");
        GpuOutOfMemory at Run by Anyone: ["out of memory", "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY"] r"(?i)cuda|gpu"
            => Say("Allocate less, or free the GPU: `nvidia-smi` shows what else holds its memory.");
    }
};

/// Every stage's errors that no other sign fits.
pub const FALLBACKS: &[super::Sign] = signs! {
    Summary => {
        Unknown by Outsider: ["*** ", "FAILED: ", "ninja: build stopped", "ld returned", "aborted due to errors", "failed with exit", "Configuring incomplete", "final link failed", "MSB3721", "subprocess-exited-with-error", "Failed building wheel", "Build FAILED", "completed with exit code", "detected in the compilation", "Errors while running CTest"]
            r"make.*: \*\*\* (?:\[|Wait)|^[^*]*$" => Unknown;
    }
    Unrecognised => {
        Unknown by Source: ["rror"] => Unknown;
        Unknown by Tool: ["error", "fatal"] => Unknown;
        Unknown at Link by Outsider: ["ld: ", "ld.lld: ", "ld.gold: ", " LNK"] r"(?:^|[/-])ld(?:\.\w+)?: .*[^:]$|error LNK" => Unknown;
    }
    Symptom => {
        Unknown by Cmake: ["CMake Error"] => Unknown;
    }
    Hearsay => {
        Unknown at Run by Outsider: ["(Failed)", "(SEGFAULT)", "(Timeout)", "(Not Run)", " aborted)"] r"^\d+ - \S" => Unknown;
        Unknown by Outsider: ["rror", "ERROR", "fatal", "FATAL", "FAIL", "failed", "Assertion", "terminate called", "what():", "Segmentation fault", "Aborted", "*** ", "not found", ": cannot ", "_STATUS_"]
            r"(?:^|[ :])(?:\w*Error|error|ERROR|fatal|FATAL)(?: [A-Z]*\d+)? *:(?:$| *[^ \d])|(?:CUDA|Cuda|API) [Ee]rror|\bCU[A-Z]+_STATUS_[A-Z_]*(?:FAILED|ERROR|MISMATCH|NOT_|INVALID|BAD_)|^(?:\[ *)?FAIL|^\w+(?:\(.*\))? failed|Assertion .* failed|what\(\):|terminate called without|Segmentation fault|^Aborted|make.*: \*\*\* |: command not found|sh: .*: not found$|^(?:mkdir|cp|mv|ln): cannot |:\d+: \*\*\* .*Stop\.$" => Unknown;
    }
};
