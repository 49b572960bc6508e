use crate::project::{APPLY_PATCH, Project, feed, patch, replace};

#[test]
fn the_summary_is_codexs() {
    let project = Project::new(&[("gone", ""), ("a", "1\n"), ("b", "1\n")]);
    let body = format!(
        "*** Delete File: gone\n{}\n*** Update File: b\n*** Move to: d/c\n*** Add File: new\n+x",
        replace("./a", "1", "2")
    );
    assert_eq!(project.apply_patch(&body).ok(), "Success. Updated the following files:\nA new\nM ./a\nM d/c\nD gone\n");
    assert_eq!(["a", "d/c", "new"].map(|name| project.read(name)), ["2\n", "1\n", "x\n"]);
}

#[test]
fn the_patch_can_be_the_only_argument() {
    let project = Project::new(&[]);
    let with = |arguments: &[&str]| {
        let mut command = project.command(APPLY_PATCH);
        command.args(arguments);
        feed(command, "")
    };
    with(&[&patch("*** Environment ID: theirs\n*** Add File: a\n+x")]).ok();
    assert_eq!(project.read("a"), "x\n");
    assert!(with(&[]).fails(2).starts_with("Usage: apply_patch 'PATCH'\n       echo"));
    assert_eq!(with(&["a", "b"]).fails(2), "Error: apply_patch accepts exactly one argument.\n");
    assert!(with(&["--help"]).fails(1).starts_with("Invalid patch: The first line"));
}

#[test]
fn refusals_open_with_codexs_words() {
    let project = Project::new(&[("a", "1\n"), ("folder/x", ""), (".git/config", "")]);
    let before = project.tree();
    let at = |name: &str| project.root.join(name).display().to_string();
    for (body, opening) in [
        (String::new(), "No files were modified.".to_owned()),
        ("*** Update File: a".into(), "Invalid patch hunk on line 2: Update file hunk for path 'a' is empty".into()),
        (replace("a", "9", "2"), format!("Failed to find expected lines in {}", at("a"))),
        (replace("missing", "1", "2"), format!("Failed to read file to update {}: No such file", at("missing"))),
        ("*** Delete File: folder".into(), format!("Failed to delete file {}: it is a directory", at("folder"))),
        (
            "*** Add File: a/b\n+x".into(),
            format!("Failed to write file {}", at("a").to_owned() + std::path::MAIN_SEPARATOR_STR),
        ),
        ("*** Add File: new/\n+x".into(), "Failed to write file".into()),
        ("*** Add File: ../outside\n+x".into(), "patch rejected: writing outside of the project".into()),
        ("*** Delete File: .git/config".into(), "patch rejected: writing outside of the project".into()),
    ] {
        let said = project.apply_patch(&body).fails(1);
        assert!(said.starts_with(&opening), "{said}");
    }
    assert_eq!(project.tree(), before);
}

#[test]
fn a_refusal_covers_every_file_and_names_the_likely_path() {
    let project =
        Project::new(&[("fine", "1\n"), ("stale", "limit = 10\n"), ("src/deep/util.py", "x\n"), ("notes.md", "")]);
    let body = [
        replace("fine", "1", "2"),
        replace("stale", "limit = 20", "x"),
        replace("b/deep/util.py", "x", "y"),
        replace("notes.txt", "x", "y"),
    ];
    let said = project.apply_patch(&body.join("\n")).fails(1).replace('\\', "/");
    for part in [
        "limit = 10",
        "Did you mean src/deep/util.py?",
        "Did you mean notes.md?",
        "Fine as sent: fine.",
        "Nothing was written",
    ] {
        assert!(said.contains(part), "{part}: {said}");
    }
}

#[test]
fn repairs_and_overwrites_are_named_after_the_summary() {
    let project = Project::new(&[("a", "first line\nsecond line\n"), ("old", "x\n")]);
    let said = project
        .apply_patch("*** Update File: a\n@@\n-second line\n+2\n@@\n-first line\n+1\n*** Add File: old\n+y")
        .ok();
    let lines: Vec<&str> = said.lines().collect();
    assert_eq!(lines[..3], ["Success. Updated the following files:", "A old", "M a"]);
    assert!(
        lines[3].starts_with("Repaired: a chunk 2") && lines[4].starts_with("Note: the existing old is overwritten"),
        "{said}"
    );
}

#[test]
fn a_declared_encoding_is_found_as_git_and_editors_find_it() {
    let add = |path: &str| format!("*** Add File: {path}\n+é");
    let project = Project::new(&[
        (
            ".editorconfig",
            "\u{feff}root = true\r\nnonsense\r\n[*.txt]\r\ncharset = \"latin1\" # old\r\n[plain/**]\r\ncharset = unset\r\n",
        ),
        (
            ".gitattributes",
            "\u{feff}wide/*.txt working-tree-encoding=UTF-16BE\r\n*.c text working-tree-encoding=windows-1252",
        ),
        ("sub/.gitattributes", "*.c !working-tree-encoding\n"),
    ]);
    let expected: [(&str, &[u8]); 5] = [
        ("d/a.txt", b"\xe9\n"),
        ("plain/a.txt", "é\n".as_bytes()),
        ("wide/a.txt", b"\0\xe9\0\n"),
        ("d/a.c", b"\xe9\n"),
        ("sub/a.c", "é\n".as_bytes()),
    ];
    project.apply_patch(&expected.map(|(path, _)| add(path)).join("\n")).ok();
    for (path, bytes) in expected {
        assert_eq!(std::fs::read(project.root.join(path)).unwrap(), bytes, "{path}");
    }
}

#[test]
fn sixteen_processes_that_patch_one_file_all_land() {
    let lines = |word: &str| (0..16).map(|number| format!("{word} {number}\n")).collect::<String>();
    let project = Project::new(&[("sub/a", &lines("old"))]);
    std::thread::scope(|scope| {
        for number in 0..16 {
            let project = &project;
            scope.spawn(move || {
                project.apply_patch(&replace("sub/a", &format!("old {number}"), &format!("new {number}"))).ok()
            });
        }
    });
    assert_eq!(project.read("sub/a"), lines("new"));
    (0..16).for_each(|_| drop(project.handwright(&["undo"]).ok()));
    assert_eq!(project.read("sub/a"), lines("old"));
}

#[test]
fn with_no_usable_state_folder_it_still_applies_and_can_be_undone() {
    let project = Project::new(&[("a", "1\n"), ("../home/.local", "a file in the way")]);
    project.apply_patch(&replace("a", "1", "2")).ok();
    assert!(project.handwright(&["journal"]).ok().starts_with(project.top.join("tmp").to_str().unwrap()));
    project.handwright(&["undo"]).ok();
    assert_eq!(project.read("a"), "1\n");
}

#[test]
fn the_journal_is_pruned_in_the_background() {
    let project = Project::new(&[]);
    project.configure("[journal]\nmax_size_mb = 1");
    for number in 0..4 {
        project.apply_patch(&format!("*** Add File: {number}\n+{}", "x".repeat(300_000))).ok();
    }
    let entries = || project.handwright(&["journal", "--json"]).json()["entries"].as_u64().unwrap();
    assert!((0..600).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        entries() == 2
    }));
}

#[test]
fn a_move_may_change_only_case_and_no_spelling_opens_git() {
    let project = Project::new(&[("readme", "1\n"), (".git/config", "1\n")]);
    let before = project.tree();
    project.apply_patch("*** Update File: readme\n*** Move to: README\n@@\n-1\n+2").ok();
    assert_eq!(project.tree().get(std::path::Path::new("README")), Some(&Some("2\n".into())));
    project.handwright(&["undo"]).ok();
    assert!(project.apply_patch("*** Add File: .GIT/config\n+2").fails(1).contains("protected"));
    assert_eq!(project.tree(), before);
}

#[cfg(unix)]
#[test]
fn closed_or_unread_streams_do_no_harm() {
    let project = Project::new(&[("a", "1\n")]);
    let mut closed = project.command("sh");
    closed.args(["-c", r#""$0" "$1" <&- >&- 2>&-"#, APPLY_PATCH, &patch(&replace("a", "1", "2"))]);
    assert!(closed.status().unwrap().success());

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(
        project.command(APPLY_PATCH).arg(patch(&replace("a", "2", "3"))).stdout(writer).status().unwrap().success()
    );
    assert_eq!(project.read("a"), "3\n");
}
