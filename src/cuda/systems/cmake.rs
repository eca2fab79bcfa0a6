//! A configuration as CMake variables.

use super::{
    System, Untellable,
    exported::{plain_nvcc_flags, shell_line},
};
use crate::cuda::{
    arch::{ArchList, Code, Target},
    options::{BuildOptions, Compiler, Key, Value},
};

/// Names and values, as for `-D`.
pub type Variables = Vec<(&'static str, String)>;

pub const ARCHITECTURES: &str = "CMAKE_CUDA_ARCHITECTURES";

/// The options that CMake has variables of its own for. Any other goes into flags.
pub const OWN_VARIABLES: &[(Key, &[&str])] = &[
    (Key::Std, &["CMAKE_CUDA_STANDARD", "CMAKE_CXX_STANDARD"]),
    (Key::Extensions, &["CMAKE_CUDA_EXTENSIONS", "CMAKE_CXX_EXTENSIONS"]),
    (Key::Rdc, &["CMAKE_CUDA_SEPARABLE_COMPILATION"]),
    (Key::Lto, &["CMAKE_INTERPROCEDURAL_OPTIMIZATION"]),
    (Key::ResolveDeviceSymbols, &["CMAKE_CUDA_RESOLVE_DEVICE_SYMBOLS"]),
    (Key::Pic, &["CMAKE_POSITION_INDEPENDENT_CODE"]),
    (Key::Runtime, &["CMAKE_CUDA_RUNTIME_LIBRARY"]),
];

/// The variables for an arch list and options. Compilers and `env` are the caller's to set.
pub fn variables(archs: &ArchList, options: &BuildOptions) -> Result<Variables, Untellable> {
    let refuse = |what: String| Err(Untellable { system: System::Cmake, what });
    let options = &in_force(options);
    let is_nvcc = options.compiler() == Compiler::Nvcc;
    if let Some(key) = options.unspellable().or(options.word(Key::Output).map(|_| Key::Output)) {
        return refuse(format!("`{}`", key.row().name));
    }

    let mut variables = Variables::new();
    let mut flags = Vec::new();
    let has_lto_targets = archs.code(&[]).iter().any(|code| matches!(code, Code::Lto(_)));
    match architectures(archs) {
        _ if archs.is_left_to_project() => {}
        Some(list) => variables.push((ARCHITECTURES, list)),
        None if is_nvcc && !has_lto_targets && !options.is_on(Key::Lto) => {
            variables.push((ARCHITECTURES, "OFF".to_owned()));
            flags = plain_nvcc_flags(archs);
        }
        None => return refuse(format!("the arch list {archs}")),
    }
    for (key, value) in options.iter() {
        let names = OWN_VARIABLES.iter().filter(|(own, _)| *own == key).flat_map(|(_, it)| *it);
        variables.extend(names.map(|&name| (name, spelled(key, value))));
    }
    if options.word(Key::Std).is_some() {
        variables.push(("CMAKE_CUDA_STANDARD_REQUIRED", "ON".to_owned()));
    }
    flags.extend(flag_keys(options).flat_map(|key| options.flags_of(key)));
    let flag_lists = [
        ("CMAKE_CUDA_FLAGS", with_dollars_doubled(flags)),
        ("CMAKE_CXX_FLAGS", with_dollars_doubled(host_flags(options))),
        ("CMAKE_EXE_LINKER_FLAGS", options.flags_of(Key::LinkFlags)),
        ("CMAKE_SHARED_LINKER_FLAGS", options.flags_of(Key::LinkFlags)),
        ("CMAKE_CUDA_STANDARD_LIBRARIES", options.flags_of(Key::Libraries)),
        ("CMAKE_CXX_STANDARD_LIBRARIES", options.flags_of(Key::Libraries)),
    ];
    let filled = flag_lists.into_iter().filter(|(_, flags)| !flags.is_empty());
    // CMake pastes these into shell commands.
    variables.extend(filled.map(|(name, flags)| (name, shell_line(&flags))));
    Ok(variables)
}

/// The value of `CMAKE_CUDA_ARCHITECTURES`, if it can hold the list.
pub fn architectures(archs: &ArchList) -> Option<String> {
    let is_keyword = |it: &Target| matches!(it, Target::All | Target::AllMajor | Target::Native);
    let list = match archs.0.iter().any(is_keyword) {
        true => Some(archs).filter(|archs| archs.0.len() == 1)?.to_string(),
        false => ArchList::of_pieces(archs.pieces(&[])).to_string(),
    };
    (!list.contains('=') && !archs.is_left_to_project()).then_some(list)
}

/// `lto` turns `rdc` on, and `debug` turns `lto` off.
pub fn in_force(options: &BuildOptions) -> BuildOptions {
    let mut options = options.clone();
    if options.is_on(Key::Lto) {
        options.add(Key::Rdc, Value::Switch(true));
    }
    if options.is_on(Key::Debug) {
        options.remove(Key::Lto);
    }
    options
}

/// The options that go into `CMAKE_CUDA_FLAGS`.
pub fn flag_keys(options: &BuildOptions) -> impl Iterator<Item = Key> {
    let is_flag = |key: &Key| {
        !matches!(key, Key::LinkFlags | Key::Libraries)
            && OWN_VARIABLES.iter().all(|(own, _)| own != key)
    };
    options.iter().map(|(key, _)| key).filter(is_flag)
}

fn spelled(key: Key, value: &Value) -> String {
    match value {
        Value::Switch(true) => "ON".to_owned(),
        Value::Word(word) if key == Key::Runtime => word[..1].to_uppercase() + &word[1..],
        Value::Word(word) => word.clone(),
        _ => "OFF".to_owned(),
    }
}

/// What the options mean for sources that the host compiler alone compiles.
pub fn host_flags(options: &BuildOptions) -> Vec<String> {
    let with = |flag, key| options.list(key).iter().map(move |value| format!("{flag}{value}"));
    let optimize = options.flags_of(Key::Optimize);
    let debug = options.is_on(Key::Debug).then(|| "-g".to_owned());
    let paths = with("-D", Key::Defines).chain(with("-I", Key::IncludeDirs));
    paths.chain(optimize).chain(debug).chain(with("", Key::HostFlags)).collect()
}

/// Make and Ninja get a compiler's flags as they are, and take `$` for their own.
fn with_dollars_doubled(flags: Vec<String>) -> Vec<String> {
    flags.iter().map(|flag| flag.replace('$', "$$")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(archs: &str, options: &[(Key, Value)]) -> Result<String, Untellable> {
        let mut all = BuildOptions::default();
        options.iter().for_each(|(key, value)| all.add(*key, value.clone()));
        let variables = variables(&archs.parse().unwrap(), &all)?;
        Ok(variables.iter().map(|(name, value)| format!("{name}={value}\n")).collect())
    }

    #[test]
    fn an_arch_list_goes_into_flags_only_where_cmake_has_no_spelling() {
        assert_eq!(told("8.0 9.0+PTX", &[]).unwrap(), "CMAKE_CUDA_ARCHITECTURES=80-real;90\n");
        assert_eq!(told("project", &[]).unwrap(), "");
        assert_eq!(
            told("compute_80,sm_86", &[]).unwrap(),
            "CMAKE_CUDA_ARCHITECTURES=OFF\nCMAKE_CUDA_FLAGS=-gencode=arch=compute_80,code=sm_86\n"
        );
    }

    #[test]
    fn an_option_is_told_or_refused() {
        let define = (Key::Defines, Value::List(vec!["A=b c".into()]));
        assert_eq!(
            told("project", &[define, (Key::Runtime, Value::Word("shared".into()))]).unwrap(),
            "CMAKE_CUDA_RUNTIME_LIBRARY=Shared\nCMAKE_CUDA_FLAGS='-DA=b c'\nCMAKE_CXX_FLAGS='-DA=b c'\n"
        );
        let refusal = told("80", &[(Key::Output, Value::Word("ptx".into()))]).unwrap_err();
        assert_eq!(refusal.to_string(), "cmake cannot be told of `output`");
    }
}
