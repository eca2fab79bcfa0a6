//! What comes with the binary: help, completions and manuals, and its manners in a pipeline.

use std::{fs, process::Command};

use cuprobe::cli::command;

use crate::support::{Ran, Workspace, assert_generated, assert_parses};

/// The command and all below it, each with its full name.
fn commands() -> Vec<clap::Command> {
    fn with_subcommands(command: &clap::Command) -> Vec<clap::Command> {
        let below =
            command.get_subcommands().filter(|it| it.get_name() != "help" && !it.is_hide_set());
        [command.clone()].into_iter().chain(below.flat_map(with_subcommands)).collect()
    }
    let mut root = command().term_width(100);
    root.build();
    with_subcommands(&root)
}

fn name(command: &clap::Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

#[test]
fn every_help_ends_with_examples_that_parse() {
    for shown in commands() {
        let help = shown.clone().render_long_help().to_string();
        let (_, examples) = help.rsplit_once("\nExample").unwrap_or_default();
        assert!(examples.contains(name(&shown)), "{} has no example of itself", name(&shown));
        examples.lines().skip(1).for_each(assert_parses);
    }
}

#[test]
fn the_reference_of_commands_is_current() {
    let section = |mut command: clap::Command| {
        let help = command.render_help().to_string();
        let lines: Vec<&str> = help.lines().map(str::trim_end).collect();
        format!("\n## {}\n\n```text\n{}\n```\n", name(&command), lines.join("\n"))
    };
    let sections: String = commands().into_iter().map(section).collect();
    let head = "# Commands\n\nWhat `cuprobe COMMAND -h` prints. `UPDATE=1 cargo test installing` writes this page.\n";
    assert_generated("docs/commands.md", &format!("{head}{sections}"));
}

#[test]
fn bash_completes_commands_and_flags() {
    let workspace = Workspace::new();
    let script = workspace.cuprobe(&["completions", "bash"]).exits(0).stdout;
    let complete = |words: &str| {
        let ask = "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _cuprobe cuprobe \"${COMP_WORDS[-1]}\" x";
        let file = workspace
            .write("ask", format!("{script}\nCOMP_WORDS=({words}); {ask}; echo $COMPREPLY"));
        Ran::from(Command::new("bash").arg(file).output().unwrap()).exits(0).stdout
    };
    assert_eq!(complete("cuprobe bis"), "bisect\n");
    assert_eq!(complete("cuprobe run --basel"), "--baseline\n");
}

#[test]
fn each_command_has_a_manual_page() {
    let workspace = Workspace::new();
    assert!(workspace.cuprobe(&["man"]).exits(0).stdout.contains(".TH cuprobe 1"));
    workspace.cuprobe(&["man", "--out", "man/man1"]).exits(0);
    assert_eq!(fs::read_dir(workspace.path("man/man1")).unwrap().count(), commands().len());
    assert!(workspace.read("man/man1/cuprobe-run.1").contains(r"\-\-baseline"));
}

#[test]
fn no_color_wins_over_a_wish_for_colour() {
    let workspace = Workspace::new();
    for args in [&["--help"][..], &["plan", "--gpu", "none"]] {
        let has_colour = |no_color| {
            let mut command = workspace.command(args);
            command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color);
            Ran::from(command.output().unwrap()).exits(0).stdout.contains('\x1b')
        };
        assert!(has_colour("") && !has_colour("1"), "{args:?}");
    }
}

#[test]
fn a_closed_pipe_changes_no_exit_status() {
    let workspace = Workspace::new();
    let cases =
        [("--help", 0), ("completions zsh", 0), ("man", 0), ("plan --gpu none", 0), ("show x", 2)];
    for (args, exit) in cases {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = workspace.command(&Vec::from_iter(args.split(' ')));
        let status = command.stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(status.code(), Some(exit), "{args}");
    }
}
