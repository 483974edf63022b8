//! A screen comes back whole, compact and with its lines drawn.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

/// The words and numbers of each row that has any.
fn words(screen: &str) -> Vec<String> {
    let is_gap = |character: char| !character.is_alphanumeric();
    let rows = screen.lines().map(|row| {
        let words = row.split(is_gap).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join(" ")
    });
    rows.filter(|row| !row.is_empty()).collect()
}

#[test]
fn gdbs_tui_is_whole_and_has_lines() {
    let (project, mut mcp) = session();
    let body: String = (0..60)
        .map(|n| format!("  total += {n}; /* {} */\n", "remark ".repeat(20)))
        .collect();
    project.write("a.c", format!("int total;\nint main() {{\n{body}}}\n"));
    assert_eq!(project.shell("cc -g a.c").code, 0);
    mcp.launch("p", "gdb -q ./a.out");
    mcp.exec_in("p", "break 30\nrun");
    let screen = mcp.exec_in("p", "tui enable").text;
    assert_has!(screen, "┌─a.c─", "└─", "B+>", "total += 27;", "full-screen");
    assert_lacks!(screen, "qqq", "left out", &"─".repeat(30));
    assert!(screen.matches("total +=").count() > 25, "{screen}");
}

#[test]
fn a_screen_of_a_chosen_size_has_what_tmux_shows() {
    let project = Project::new();
    let rows = (1..=40).map(|n| format!("row {n}\t{}\n", "é日 ".repeat(n)));
    project.write("a.txt", rows.collect::<String>());
    let vim = ["vim", "-u", "NONE", "-N", "-n", "+set number", "+vsplit"];
    let vim = [&vim[..], &["+set enc=utf-8 shm+=F", "+redraw!", "a.txt"]].concat();
    project.ok(&[&["start", "p", "--size", "120x60", "--"], &vim[..]].concat());
    let ours = project.ok(&["screen", "p"]);
    let person = Tmux::run(&project, &shell_words::join(vim));
    assert_eq!(words(&ours), words(&person.sees("a.txt  ")));

    let refused = project.run(&["start", "q", "--size", "0x0", "--", "cat"]);
    assert_eq!(refused.code, 2);
    assert_has!(refused.err, "COLSxROWS");
}
