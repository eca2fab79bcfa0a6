//! Which of a project's files git ignores. They are often keys or old releases, and stay out of bundles.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::Duration,
};

use ignore::WalkBuilder;

use crate::{probe::Project, process::Process};

const GIT_TIME_LIMIT: Duration = Duration::from_secs(30);

/// The files that are tracked, or that no pattern of git's covers. The patterns are read without
/// git, so that where it is missing or refuses the repository, fewer files count and not more.
pub async fn unignored(project: &Project) -> HashSet<PathBuf> {
    let copied = project.copied.clone();
    let holds_all = |folder: &&Path| copied.iter().all(|it| it.starts_with(folder));
    let top = project.root.ancestors().find(holds_all).unwrap_or(&project.root);
    // An exported tree has no repository, and its own `.gitignore` files still say what is private.
    let repository = project.root.ancestors().find(|folder| folder.join(".git").exists());
    let mut walk = WalkBuilder::new(top);
    walk.hidden(false).ignore(false).follow_links(true);
    walk.require_git(repository.is_some()).parents(repository.is_some());
    walk.filter_entry(move |entry| {
        entry.file_name() != ".git"
            && copied.iter().any(|it| it.starts_with(entry.path()) || entry.path().starts_with(it))
    });
    let mut files: HashSet<_> = walk.build().flatten().map(|entry| entry.into_path()).collect();
    if let Some(repository) = repository {
        let folder = if top.starts_with(repository) { top } else { repository };
        let git = Process::git(folder).args(["ls-files", "-z", "--recurse-submodules"]);
        if let Ok(listed) = git.run(GIT_TIME_LIMIT).await {
            files.extend(listed.stdout.split('\0').map(|name| folder.join(name)));
        }
    }
    files
}
