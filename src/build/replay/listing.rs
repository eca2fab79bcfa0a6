//! Reads the steps that `nvcc --dryrun` lists. Whatever is not understood gives `None`.

use std::collections::{BTreeMap, BTreeSet};

use crate::{cuda::status::Stage, process::Environment};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Preprocessor,
    Frontend,
    DeviceCompiler,
    Assembler,
    Packer,
    HostCompiler,
    DeviceLinker,
    Linker,
    Archiver,
}

#[derive(Clone, Debug)]
pub struct Listed {
    pub tool: Tool,
    pub program: String,
    pub args: Vec<String>,
    /// Each file that it reads in its folder, with the index of the step that writes it, or `None`
    /// for an input of the whole command.
    pub inputs: BTreeMap<String, Option<usize>>,
    pub outputs: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// What nvcc itself had to say, such as warnings about its flags.
    pub remarks: String,
    /// What nvcc adds to the environment of its steps.
    pub env: Environment,
    pub steps: Vec<Listed>,
}

impl Listing {
    /// `host` is the file name of the host compiler, and `given` the files already in the folder.
    pub fn parse<'a>(
        text: &str,
        host: &str,
        given: impl Iterator<Item = &'a String>,
    ) -> Option<Self> {
        let mut listing = Self::default();
        let mut writers: BTreeMap<_, _> = given.map(|name| (name.clone(), None)).collect();
        // The file that a generated file includes, by the name of the generated file.
        let mut includes = BTreeMap::new();
        for line in text.lines() {
            let Some(line) = line.strip_prefix("#$ ") else {
                listing.remarks.extend([line, "\n"]);
                continue;
            };
            if let Some((name, value)) = assignment(line) {
                listing.env.insert(name.to_owned(), value.to_owned());
            } else if !line.starts_with("rm ") {
                let cicc_path = listing.env.get("CICC_PATH").map_or("", String::as_str);
                let mut step = Listed::parse(&line.replace("$CICC_PATH", cicc_path), host)?;
                for name in step.files_read(&includes) {
                    step.inputs.extend(writers.get(&name).map(|&writer| (name, writer)));
                }
                includes.extend(step.generated_include());
                let index = Some(listing.steps.len());
                for name in &step.outputs {
                    let rewritten = writers.insert(name.clone(), index).is_some();
                    // Two sources with one stem collide only when intermediates are kept.
                    if rewritten && !step.inputs.contains_key(name) {
                        return None;
                    }
                }
                listing.steps.push(step);
            }
        }
        Some(listing)
    }
}

/// The stage of the last step in the output of `nvcc -v`.
pub fn last_stage(log: &str, host: &str) -> Option<Stage> {
    let mut lines = log.lines().rev().filter_map(|line| line.strip_prefix("#$ "));
    match lines.find(|line| assignment(line).is_none() && !line.starts_with("rm ")) {
        Some(line) => Listed::of_words(shlex::split(line)?, host).map(|step| step.stage()),
        None => Some(Stage::Options),
    }
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    line.split_once('=').filter(|(name, _)| is_name(name))
}

/// Whether the shell that nvcc hands a line to would do more than split it into words.
fn needs_a_shell(line: &str) -> bool {
    let mut is_quoted = false;
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '"' => is_quoted = !is_quoted,
            '$' | '`' => return true,
            _ if !is_quoted && "';&|<>()*?[{~".contains(character) => return true,
            _ => {}
        }
    }
    false
}

pub fn local_name(path: &str) -> &str {
    path.trim_start_matches("./")
}

impl Listed {
    fn parse(line: &str, host: &str) -> Option<Self> {
        let step = Self::of_words(shlex::split(line).filter(|_| !needs_a_shell(line))?, host)?;
        step.outputs.iter().all(|name| !name.contains('/')).then_some(step)
    }

    fn of_words(mut args: Vec<String>, host: &str) -> Option<Self> {
        let program = args.drain(..args.len().min(1)).next()?;
        let has = |flag: &str| args.iter().any(|arg| arg == flag);
        let (tool, output_flags): (_, &[&str]) = match program.rsplit('/').next()? {
            "cudafe++" => (Tool::Frontend, &["--gen_c_file_name"]),
            "cicc" => (Tool::DeviceCompiler, &["-o", "-olto", "--stub_file_name"]),
            "ptxas" => (Tool::Assembler, &["-o"]),
            "fatbinary" => (Tool::Packer, &["--create", "--embedded-fatbin"]),
            "nvlink" => (Tool::DeviceLinker, &["-o", "--register-link-binaries"]),
            name if name == "ar" || name.ends_with("-ar") => (Tool::Archiver, &["cr"]),
            name if name != host => return None,
            _ if has("-E") => (Tool::Preprocessor, &["-o"]),
            _ if has("-c") => (Tool::HostCompiler, &["-o"]),
            _ => (Tool::Linker, &["-o"]),
        };
        let module_id = has("--gen_module_id_file").then_some("--module_id_file_name");
        let mut step = Self { tool, program, args, inputs: BTreeMap::new(), outputs: Vec::new() };
        let flags = output_flags.iter().copied().chain(module_id);
        step.outputs = flags.filter_map(|flag| step.file_after(flag)).collect();
        Some(step)
    }

    pub fn stage(&self) -> Stage {
        let is_for_link = || self.args.iter().any(|it| it == "-link" || it.ends_with("/link.stub"));
        match self.tool {
            Tool::Packer | Tool::HostCompiler if is_for_link() => Stage::DeviceLink,
            Tool::Preprocessor => Stage::Preprocess,
            Tool::Frontend => Stage::Frontend,
            Tool::DeviceCompiler => Stage::DeviceCompile,
            Tool::Assembler | Tool::Packer => Stage::Ptxas,
            Tool::HostCompiler => Stage::HostCompile,
            Tool::DeviceLinker => Stage::DeviceLink,
            Tool::Linker | Tool::Archiver => Stage::Link,
        }
    }

    fn file_after(&self, flag: &str) -> Option<String> {
        let apart = self.args.windows(2).rfind(|pair| pair[0] == flag).map(|pair| &*pair[1]);
        let joined = || self.args.iter().find_map(|it| it.strip_prefix(flag)?.strip_prefix('='));
        apart.or_else(joined).map(|path| local_name(path).to_owned())
    }

    /// The generated file that includes another, and that other, which a later step writes.
    fn generated_include(&self) -> Option<(String, String)> {
        let (includer, included) = match self.tool {
            Tool::Frontend => ("--gen_c_file_name", "--stub_file_name"),
            Tool::DeviceCompiler => ("--stub_file_name", "--include_file_name"),
            _ => return None,
        };
        self.file_after(includer).zip(self.file_after(included))
    }

    /// Every name that could be a file that it reads. Each nvlink adds to the registration file of
    /// the one before, so that is read as well as written.
    fn files_read(&self, includes: &BTreeMap<String, String>) -> BTreeSet<String> {
        let pieces = self.args.iter().flat_map(|arg| arg.split(['=', ',', '"'])).map(local_name);
        let mut names = BTreeSet::new();
        for piece in pieces {
            let chain = std::iter::successors(Some(piece), |it| includes.get(*it).map(|it| &**it));
            let depth = if self.tool == Tool::HostCompiler { 3 } else { 1 };
            names.extend(chain.take(depth).map(str::to_owned));
        }
        names.retain(|name| !self.outputs.contains(name) || name.ends_with(".reg.c"));
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Option<Listing> {
        Listing::parse(text, "g++", std::iter::empty())
    }

    #[test]
    fn host_compile_reads_the_stub_and_fatbin_that_no_argument_names() {
        let listing = parse(
            "nvcc warning : old arch\n#$ TOP=/cuda\n\
             #$ cudafe++ --gen_c_file_name ./a.cpp --stub_file_name a.stub.c\n\
             #$ cicc --include_file_name a.fatbin.c --stub_file_name ./a.stub.c -o ./a.ptx\n\
             #$ fatbinary \"--image3=kind=ptx,file=./a.ptx\" --embedded-fatbin=\"./a.fatbin.c\"\n\
             #$ \"/usr/bin\"/g++ -c ./a.cpp -o a.o\n",
        )
        .unwrap();
        let inputs: Vec<_> = listing.steps[3].inputs.iter().map(|(k, v)| (&**k, *v)).collect();
        assert_eq!(inputs, [("a.cpp", Some(0)), ("a.fatbin.c", Some(2)), ("a.stub.c", Some(1))]);
        assert_eq!(listing.remarks, "nvcc warning : old arch\n");
    }

    #[test]
    fn refuses_what_it_does_not_understand() {
        assert!(parse("#$ g++ -c \"-DX=(1)\" a.cpp -o a.o").is_some());
        for line in [
            "tileiras a.tile -o a.cubin",
            "-- Filter Dependencies -- > a.d",
            "g++ -c \"-DX=$HOME\" a.cpp -o a.o",
            "g++ -c *.cpp -o a.o",
            "g++ -c a.cpp -o /tmp/a.o",
            "g++ -c x/a.cpp -o a.o\n#$ g++ -c y/a.cpp -o a.o",
        ] {
            assert!(parse(&format!("#$ {line}")).is_none(), "{line}");
        }
    }
}
