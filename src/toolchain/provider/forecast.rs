//! What is here and what a run would fetch, told without installing and without the network.

use std::{collections::HashSet, sync::Arc};

use super::{Toolchains, recipes};
use crate::{
    cuda::{releases::Release, status::Setback, version::Version},
    toolchain::{
        Toolkit, ToolkitSpec, Wanted,
        recipe::{OLDEST_MAJOR, Recipe},
    },
};

/// Something that a run would install.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Download {
    pub name: String,
    pub bytes: u64,
    /// Nothing is pinned yet, so `bytes` is a usual size.
    pub is_estimate: bool,
}

impl ToolkitSpec {
    /// Why no channel has this toolkit, where that is known without asking.
    pub fn why_unpackaged(&self) -> Option<String> {
        let Self::Release(version) = self else { return None };
        let is_past = Release::last(|it| it.number > version.release()).is_some();
        if version.major() < OLDEST_MAJOR {
            Some(format!("CUDA {version} has no package: give its path, or `installed`"))
        } else {
            (is_past && Release::of(version).is_none())
                .then(|| format!("there is no CUDA {version}"))
        }
    }
}

impl Toolchains {
    /// The toolkit if it is here, with no download and no use of the channel.
    pub async fn toolkit_at_hand(
        &self,
        spec: &ToolkitSpec,
    ) -> Option<Result<Arc<Toolkit>, Setback>> {
        let version = match spec {
            ToolkitSpec::Path(_) => return Some(self.toolkit(spec).await),
            ToolkitSpec::Release(version) => version.clone(),
            ToolkitSpec::Latest => self.pins.known_series(spec)?.releases.pop()?,
            ToolkitSpec::Series(_) | ToolkitSpec::Installed => return None,
        };
        let recipe = Recipe::toolkit(&version);
        self.store.look_into(&recipe, &self.pins.known(&recipe)?).map(Arc::new).map(Ok)
    }

    /// What a run would install, found with no use of the channel.
    pub fn downloads(&self, wanted: &[Wanted]) -> Vec<Download> {
        let latest =
            self.pins.known_series(&ToolkitSpec::Latest).and_then(|mut it| it.releases.pop());
        let mut recipes = recipes(wanted, latest.as_ref());
        if latest.is_none() && wanted.iter().any(|it| it.toolkit == ToolkitSpec::Latest) {
            recipes
                .push(Recipe { name: "cuda-latest".into(), ..Recipe::toolkit(&Version::new(&[])) });
        }
        let mut counted = HashSet::new();
        let download = |recipe: Recipe| {
            let pins = self.pins.known(&recipe);
            let is_estimate = pins.is_none();
            let bytes = match pins {
                Some(pins) if self.store.has(&recipe, &pins) => return None,
                Some(pins) => (pins.into_iter())
                    .filter(|pin| self.store.packages.lacks(pin) && counted.insert(pin.clone()))
                    .map(|pin| pin.bytes)
                    .sum(),
                None => recipe.rough_megabytes * 1_000_000,
            };
            Some(Download { name: recipe.name, bytes, is_estimate })
        };
        recipes.into_iter().filter_map(download).collect()
    }
}
