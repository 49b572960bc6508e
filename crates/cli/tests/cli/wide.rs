//! Patches with enough files to be read, placed, staged and swapped on two threads.

use crate::project::{Project, replace};

const FILES: usize = 150;

fn wide_project() -> (Project, String) {
    let project = Project::new(&[]);
    let names = (0..FILES).map(|number| format!("{}/{number}.txt", number % 7));
    names.clone().for_each(|name| project.write(&name, "old\n"));
    (project, names.map(|name| replace(&name, "old", "new") + "\n").collect())
}

#[test]
fn a_patch_large_enough_for_two_threads_lands_whole_or_not_at_all() {
    let project = Project::new(&[]);
    let filler = "filler\n".repeat(500_000);
    let text = |number: usize, last| format!("{}{number}\n{last}\n", if number == 7 { &filler[..] } else { "" });
    let name = |number: usize| format!("{}/{number}", number % 9);
    (0..100).for_each(|number| project.write(&name(number), text(number, "old")));
    let (before, edits) = (project.tree(), (0..100).map(|number| replace(&name(number), "old", "new")));
    let edits = edits.collect::<Vec<_>>().join("\n");

    project.apply_patch(&format!("*** Delete File: 5/50\n{edits}")).fails(1);
    assert!(project.tree() == before);
    project.apply_patch(&edits).ok();
    assert!((0..100).all(|number| project.read(&name(number)) == text(number, "new")));
    project.handwright(&["undo"]).ok();
    assert!(project.tree() == before);
}

#[test]
fn one_miss_writes_nothing() {
    let (project, updates) = wide_project();
    project.write("2/100.txt", "changed\n");
    let before = project.tree();
    assert!(project.apply_patch(updates.trim_end()).fails(1).lines().next().unwrap().contains("100.txt"));
    assert_eq!(project.tree(), before);
}

#[test]
fn each_operation_sees_those_before_it() {
    let (project, updates) = wide_project();
    project.write("replaced", "stale\nkept\n");
    project.write("legacy.c", b"caf\xe9\n");
    let operations = [
        "*** Add File: replaced\n+first\n+kept".to_owned(),
        "*** Add File: .gitattributes\n+*.c working-tree-encoding=windows-1252".to_owned(),
        updates + &replace("replaced", "kept", "second"),
        replace("0/0.txt", "new", "newer"),
        replace("legacy.c", "café", "thé"),
    ];
    project.apply_patch(&operations.join("\n")).ok();
    assert_eq!([project.read("replaced"), project.read("0/0.txt")], ["first\nsecond\n", "newer\n"]);
    assert_eq!(std::fs::read(project.root.join("legacy.c")).unwrap(), b"th\xe9\n");
}

#[cfg(unix)]
#[test]
fn a_link_that_is_deleted_leads_nowhere_from_then_on() {
    let (project, updates) = wide_project();
    std::os::unix::fs::symlink("0", project.root.join("link")).unwrap();
    let operations = [
        updates + "*** Update File: link/0.txt\n*** Move to: link/moved\n*** Delete File: link",
        "*** Add File: link/7.txt\n+its own".to_owned(),
    ];
    project.apply_patch(&operations.join("\n")).ok();
    assert_eq!(["0/moved", "0/7.txt", "link/7.txt"].map(|name| project.read(name)), ["new\n", "new\n", "its own\n"]);
}
