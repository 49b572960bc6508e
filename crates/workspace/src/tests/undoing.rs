use std::fs;

use super::scratch::{Scratch, apply_random, varied};
use crate::{Entries, Error, Revert};

#[test]
fn any_changes_can_be_undone_and_redone() {
    for seed in 0..if cfg!(windows) { 25 } else { 150 } {
        let mut rng = fastrand::Rng::with_seed(seed);
        let scratch = varied(if seed % 5 == 0 { Scratch::apart } else { Scratch::new });
        let mark = scratch.workspace.lock().unwrap().mark();
        let mut trees = vec![scratch.tree()];
        while trees.len() < 5 {
            if apply_random(&scratch, &mut rng).id.is_some() {
                trees.push(scratch.tree());
            }
        }
        for tree in trees.iter().rev().skip(1) {
            scratch.undo().unwrap();
            assert_eq!(&scratch.tree(), tree, "seed {seed}");
        }
        assert!(matches!(scratch.undo(), Err(Error::NothingToUndo)));
        for tree in &trees[1..] {
            scratch.redo().unwrap();
            assert_eq!(&scratch.tree(), tree, "seed {seed}");
        }
        assert!(matches!(scratch.redo(), Err(Error::NothingToRedo)));
        scratch.undo_entries(Entries::Since(mark)).unwrap();
        assert_eq!(scratch.tree(), trees[0], "seed {seed}");
        scratch.redo().unwrap();
        assert_eq!(scratch.tree(), trees[4], "seed {seed}");
    }
}

#[test]
fn later_work_that_does_not_overlap_is_kept() {
    let scratch = Scratch::new(&[("a", "1\n2\n3\n"), ("from", "1\n2\n3\n")]);
    scratch.apply(&["edit a 1 one", "edit from 1 one", "move from to", "write new/file x"]).unwrap();
    scratch.write("a", "one\n2\n3\nlater\n");
    let mode = if cfg!(windows) { 0o444 } else { 0o700 };
    scratch.chmod("a", mode);
    scratch.write("to", "one\n2\nthree\n");
    scratch.write("new/theirs", "t");
    scratch.undo().unwrap();
    assert_eq!(["a", "from", "new/theirs"].map(|name| scratch.read(name)), ["1\n2\n3\nlater\n", "1\n2\nthree\n", "t"]);
    assert_eq!((scratch.tree().len(), scratch.full_stat("a").mode), (4, mode));
}

#[test]
fn later_work_that_overlaps_stops_the_whole_undo() {
    type Meddler = fn(&Scratch);
    let meddlers: [(&str, Meddler); 4] = [
        ("a", |scratch| scratch.write("a", "uno\n2\n")),
        ("a", |scratch| fs::remove_file(scratch.path("a")).unwrap()),
        ("new", |scratch| scratch.write("new", "x\nmore\n")),
        ("gone", |scratch| scratch.write("gone", "another\n")),
    ];
    for (name, meddle) in meddlers {
        let scratch = Scratch::new(&[("a", "1\n2\n"), ("gone", "g\n")]);
        let original = scratch.tree();
        scratch.apply(&["edit a 1 one", "write new x\n", "remove gone"]).unwrap();
        meddle(&scratch);
        let theirs = scratch.tree();
        assert_eq!(scratch.undo().unwrap_err().to_string(), format!("later changes overlap it in {name}"));
        assert_eq!(scratch.tree(), theirs);

        scratch.workspace.lock().unwrap().undo(&Revert { force: true, ..Revert::default() }).unwrap();
        assert_eq!(scratch.tree(), original);
        scratch.redo().unwrap();
        assert_eq!(scratch.tree(), theirs);
    }
}

#[test]
fn an_older_entry_or_one_of_its_files_can_be_undone_alone() {
    let scratch = Scratch::new(&[("a", "1\n2\n3\n"), ("b", "1\n")]);
    let first = Entries::One(scratch.apply(&["edit a 1 one", "remove b"]).unwrap().id.unwrap());
    scratch.apply(&["edit a 3 three"]).unwrap();
    let restore = |name| {
        scratch.workspace.lock()?.undo(&Revert { entries: first, paths: vec![scratch.path(name)], force: false })
    };
    assert!(matches!(restore("other"), Err(Error::NotInEntry { .. })));
    restore("b").unwrap();
    scratch.workspace.lock().unwrap().redo(false).unwrap();
    assert!(!scratch.path("b").exists());
    restore("b").unwrap();
    assert_eq!(["a", "b"].map(|name| scratch.read(name)), ["one\n2\nthree\n", "1\n"]);

    scratch.undo_entries(first).unwrap();
    assert_eq!(scratch.read("a"), "1\n2\nthree\n");
    assert!(matches!(scratch.undo_entries(first), Err(Error::AlreadyUndone { .. })));
    assert!(matches!(scratch.undo_entries(Entries::One(99)), Err(Error::NoSuchEntry { id: 99 })));
    let undone: Vec<bool> = scratch.workspace.lock().unwrap().log().map(|entry| entry.unwrap().undone).collect();
    assert_eq!(undone, [false, false, false, true, false, true]);
}

#[test]
fn undoing_some_files_and_then_more_goes_on_backwards() {
    let scratch = Scratch::new(&[("a", "1\n"), ("b", "1\n"), ("c", "1\n")]);
    scratch.apply(&["edit a 1 2", "edit b 1 2", "edit c 1 2"]).unwrap();
    for (paths, expected) in [(&["a"][..], "122"), (&["b"], "112"), (&[], "111")] {
        let paths = paths.iter().map(|name| scratch.path(name)).collect();
        scratch.workspace.lock().unwrap().undo(&Revert { paths, ..Revert::default() }).unwrap();
        assert_eq!(["a", "b", "c"].map(|name| scratch.read(name)).concat().replace('\n', ""), expected);
    }
}

#[test]
fn undoing_to_a_mark_brings_back_what_was_undone_since() {
    let scratch = Scratch::new(&[("a", "1\n")]);
    scratch.apply(&["edit a 1 2"]).unwrap();
    let (mark, at_mark) = (scratch.workspace.lock().unwrap().mark(), scratch.tree());
    scratch.undo().unwrap();
    scratch.apply(&["write b x"]).unwrap();
    assert!(matches!(scratch.redo(), Err(Error::NothingToRedo)));
    scratch.undo_entries(Entries::Since(mark)).unwrap();
    assert_eq!(scratch.tree(), at_mark);
    scratch.undo().unwrap();
    assert_eq!(scratch.read("a"), "1\n");
}

/// Windows keeps no old files, only copies.
#[cfg(unix)]
#[test]
fn a_program_that_still_has_the_old_file_open_cannot_spoil_an_undo() {
    use std::io::Write;
    let scratch = Scratch::new(&[("log", "1\n"), ("data", "1\n")]);
    let mut appender = fs::File::options().append(true).open(scratch.path("log")).unwrap();
    let mut overwriter = fs::File::options().write(true).open(scratch.path("data")).unwrap();
    scratch.apply(&["edit data 1 2"]).unwrap();
    scratch.apply(&["edit log 1 2"]).unwrap();
    appender.write_all(b"more\n").unwrap();
    overwriter.write_all(b"9").unwrap();
    scratch.undo().unwrap();
    assert!(matches!(scratch.undo(), Err(Error::Damaged { .. })));
    assert_eq!(["log", "data"].map(|name| scratch.read(name)), ["1\n", "2\n"]);
}
