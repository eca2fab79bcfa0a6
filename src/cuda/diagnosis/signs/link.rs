//! Signs from the device and host linkers.

use super::signs;
use crate::cuda::diagnosis::judges::link;

pub const SIGNS: &[super::Sign] = signs! {
    Explains(&[Known::UndefinedSymbol]) => {
        DefaultChanged by AnyWarning: ["must have a definition in the current translation unit"] => Ask(link::template_stub_hidden);
        DefaultChanged by Outsider: ["hidden symbol"] r"hidden symbol '_Z\w+I\w+' isn't defined" => Ask(link::template_stub_hidden);
    }
    Explains(&[Known::UndefinedSymbol, Known::LibraryMissing]) => {
        LibraryMissing by AnyWarning: [", needed by "] r"warning: (\S+), needed by .* not found" => Ask(link::dependency_not_found);
    }
    Explains(&[Known::Unknown]) => {
        LibraryMissing by Outsider: ["CUDA::"] r"^CUDA::(\w+)$|target 'CUDA::(\w+)' but the target was not found"
            => Say("Call `find_package(CUDAToolkit)` (CMake 3.17) before `CUDA::{1}` is used, and check that the toolkit has that library.");
    }
    Cause => {
        ToolkitMix by Tool: ["newer than toolkit"] r"\((\d+)(\d) vs (\d+)(\d)\)"
            => Say("The input is from CUDA {1}.{2} and the linker from {3}.{4}: link with CUDA {1}.{2}, or take its folder off the library path and rebuild the input with {3}.{4}.");
        ToolkitMix by Tool: ["newer than toolkit", "ABI version", "Uncompress failed"]
            => Say("Rebuild every object with the toolkit that links them.");
        NvccBug by Tool: ["Could not open input file"] r"/(lib(?:rt|dl|pthread|util)\.a)'"
            => Say("This nvlink cannot read the empty `{1}` of glibc 2.34 and later: use a newer toolkit, or keep that library out of the device link.");
        FlagConflict by Tool: ["LTO is not supported", "does not match target", "arch does not match", "does not contain a compatible"]
            => Say("Compile and device-link every object with the same arch list and the same `-dlto` setting.");
        FlagConflict at Link by Outsider: ["LNK2038"] r"RuntimeLibrary|_ITERATOR_DEBUG_LEVEL"
            => Say("Give nvcc the C++ files' runtime flag, such as `-Xcompiler=/MD` (`CMAKE_MSVC_RUNTIME_LIBRARY` in CMake), and mix no debug objects with release ones.");
        FlagMissing at Link by Outsider: ["recompile with -fPI"] r"-f(PI[CE])"
            => Say("Add `-Xcompiler=-f{1}` (`pic: true`; `POSITION_INDEPENDENT_CODE` in CMake) to everything that is linked in.");
        BinaryTooLarge at Link by Outsider: ["relocation truncated to fit", "relocation R_X86_64_PC32 out of range", "PC-relative offset overflow"]
            => Say("Build fewer archs, add `-Xfatbin=-compress-all`, or split the library.");
        DeviceLinkMissing at Link by Outsider: ["__cudaRegisterLinkedBinary"] r"undefined|unresolved"
            => Say("Link with nvcc, or add the object that `nvcc -dlink` makes (`CUDA_RESOLVE_DEVICE_SYMBOLS` in CMake).");
        SystemLibraryTooOld at Link by Outsider: ["@GLIBC", "@CXXABI"] r"undefined reference to .*@((?:GLIBC|CXXABI)\w*_[\d.]+)"
            => Say("A linked library needs {1}: link with a host compiler and sysroot at least as new as the ones that built it.");
        LibraryMissing at Link by Outsider: ["cannot find -l", "unable to find library -l", "LNK1181", "LNK1104"]
            r" -l:?([\w+.-]*\w)|file '(\w+)\.lib'" => Ask(link::library_not_found);
        UndefinedSymbol at DeviceLink by Tool: ["Undefined reference to"]
            => Say("Compile the file that defines it with `-rdc=true` for the same archs, and link its object or static library; device code cannot call into a shared library.");
        UndefinedSymbol at Link by Outsider: ["undefined reference to", "error: undefined symbol", "undefined hidden symbol", "unresolved external symbol"]
            r"(?:reference to '|error: undefined (?:hidden )?symbol: |external symbol '?(?:__imp_)?)([^'\s(]+)" => Ask(link::symbol_undefined);
        Redefinition by Outsider: ["ultiple definition of", "duplicate symbol"]
            => Say("Define it in one file only, or mark the definition in the header `inline`.");
    }
};
