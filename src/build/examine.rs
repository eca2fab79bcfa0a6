//! Looks into what a build made: its kernels, and what is wrong with it although it built.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    graph::{Blob, Digest, Fault, Files, Keep, Step},
    tools::Tools,
};
use crate::cuda::{
    arch::{Arch, Code},
    fatbin::{self, Kernel},
};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Contents {
    pub kernels: Vec<Kernel>,
    pub code: BTreeSet<Code>,
    /// What ptxas said of each piece of PTX that it cannot assemble.
    pub bad_ptx: Vec<String>,
    /// Why the GPU code could not be read.
    pub unreadable: Option<String>,
}

impl Contents {
    pub fn extend(&mut self, other: Self) {
        self.kernels.extend(other.kernels);
        self.code.extend(other.code);
        self.bad_ptx.extend(other.bad_ptx);
        self.unreadable = self.unreadable.take().or(other.unreadable);
    }
}

pub async fn contents(
    tools: &Tools,
    binary: Blob,
    is_relocatable: bool,
) -> Result<Contents, Fault> {
    let key = ("contents", binary, tools.toolkit_identity, is_relocatable);
    let work = async {
        let (mut contents, unassembled) = read(&tools.graph.read(binary)?).unwrap_or_else(|why| {
            (Contents { unreadable: Some(why), ..Contents::default() }, Vec::new())
        });
        for (arch, ptx) in unassembled {
            contents.bad_ptx.extend(assemble(tools, arch, &ptx, is_relocatable).await?);
        }
        Ok(contents)
    };
    tools.remembered(Digest::of_value(&key), work).await
}

/// PTX that no machine code was made from, which ptxas may therefore never have seen.
type Unassembled = Vec<(Arch, Vec<u8>)>;

fn read(binary: &[u8]) -> Result<(Contents, Unassembled), String> {
    let mut contents = Contents { kernels: fatbin::kernels(binary)?, ..Contents::default() };
    let mut unassembled = Vec::new();
    let units = fatbin::units(&binary).map_err(|error| error.to_string())?;
    for unit in units.iter().filter(|unit| !unit.is_stub) {
        let code = unit.code();
        for entry in &unit.entries {
            if let Code::Ptx(arch) = entry.code
                && !code.contains(&Code::Machine(arch))
            {
                let ptx = entry.content(binary).map_err(|error| error.to_string())?;
                unassembled.extend(ptx.map(|ptx| (arch, ptx)));
            }
        }
        contents.code.extend(code);
    }
    Ok((contents, unassembled))
}

/// The log of ptxas, if it refuses the PTX.
async fn assemble(
    tools: &Tools,
    arch: Arch,
    ptx: &[u8],
    is_relocatable: bool,
) -> Result<Option<String>, Fault> {
    let name = format!("compute_{arch}.ptx");
    let text = ptx.split(|&byte| byte == 0).next().unwrap_or_default();
    let mut args = vec![format!("-arch=sm_{arch}"), "-O0".to_owned(), name.clone()];
    args.extend(is_relocatable.then(|| "--compile-only".to_owned()));
    let step = Step {
        program: tools.toolchain.toolkit.nvcc.with_file_name("ptxas").display().to_string(),
        identity: tools.toolkit_identity,
        args,
        env: tools.toolchain.toolkit.footprint.env.clone().into(),
        inputs: Files::from([(name, tools.graph.store(Keep::WithGraph).add(text)?)]),
        outputs: Vec::new(),
        folder: None,
        origin: None,
    };
    let keep = if tools.is_direct { Keep::WithGraph } else { Keep::Cached };
    let made = tools.watcher().sealed(&step, keep).await?;
    Ok(made.failed.then(|| made.log.clone()))
}
