use serde_json::json;

use crate::project::{Project, patch, replace};

#[test]
fn check_shows_the_diff_and_writes_nothing() {
    let project = Project::new(&[("a", "1\n"), ("../p", &patch(&replace("a", "1", "2")))]);
    let said = project.handwright(&["apply", "--check", "../p"]);
    assert!(said.err.contains("Nothing was written"));
    assert_eq!(said.ok(), "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n");
    assert!(project.read("a") == "1\n" && !project.has("../home/.local"));
    assert!(project.handwright(&["apply", "missing"]).fails(2).starts_with("Cannot read the patch from missing"));
}

#[test]
fn json_holds_the_facts_of_a_success_and_of_a_refusal() {
    let project = Project::new(&[("a", "limit = 1\n")]);
    let text = format!("```\n{}```\n", patch(&replace("a", "limit = 1", "limit = 2")));
    let strict = project.handwright_with(&["apply", "--json", "--strict"], &text);
    assert_eq!((strict.status, &strict.json()["error"]["kind"]), (Some(1), &json!("syntax")));

    let reply = project.handwright_with(&["apply", "--json"], &text).json();
    assert_eq!((&reply["ok"], &reply["repairs"][0]["kind"]), (&json!(true), &json!("wrapper")));
    assert_eq!((&reply["delta"]["id"], &reply["delta"]["changes"][0]["kind"]), (&json!(1), &json!("modified")));

    let reply = project.handwright_with(&["apply", "--json"], &patch(&replace("a", "limit = 3", "limit = 4"))).json();
    let failure = &reply["error"]["failures"][0];
    assert_eq!((&reply["ok"], &failure["path"]), (&json!(false), &json!("a")));
    assert_eq!(failure["problem"]["refusal"]["failures"][0]["lines"][0]["text"], "limit = 2");
}

#[test]
fn the_workspace_is_the_repository_unless_that_is_the_home_directory() {
    let project = Project::new(&[(".git/HEAD", ""), ("sub/a", ""), ("../home/.git/HEAD", ""), ("../home/notes/a", "")]);
    let add =
        |folder, path| project.handwright_with(&["apply", "-C", folder], &patch(&format!("*** Add File: {path}\n+x")));
    add("sub", "../top").ok();
    add("../home/notes", "b").ok();
    add("../home/notes", "../.bashrc").fails(1);
    add("../home", ".config/handwright/config.toml").fails(1);
    add("../home", ".local/state/handwright/x").fails(1);
    add(".", "../tmp/scratch").ok();
    assert!(add("nowhere", "a").fails(2).starts_with("Cannot change directory"));
}

#[test]
fn flags_and_settings_move_the_limits() {
    let project = Project::new(&[("../other/a", "1\n"), (".env", "SECRET=hunter2\n")]);
    let apply = |flags: &[&str], body: &str| project.handwright_with(&[&["apply"], flags].concat(), &patch(body));
    let outside = replace("../other/a", "1", "2");
    assert!(apply(&[], &outside).fails(1).contains("--write"));
    apply(&["--write", "../other"], &outside).ok();
    project.handwright(&["undo"]).ok();
    apply(&["--sandbox", "external"], &outside).ok();
    assert!(apply(&["--sandbox", "read-only"], "*** Add File: b").fails(1).contains("read-only sandbox"));
    apply(&["--ask", "untrusted"], "*** Add File: b").fails(1);
    project.handwright(&["undo", "--sandbox", "read-only"]).fails(1);

    project.configure("hidden = ['.env']");
    assert!(!apply(&[], &replace(".env", "SECRET=hunter3", "")).fails(1).contains("hunter2"));
    project.configure("sandbx = 'external'");
    assert!(apply(&[], "*** Add File: b").fails(2).contains("config.toml: line 1"));
}

#[cfg(unix)]
#[test]
fn links_lead_neither_outside_nor_to_the_settings() {
    use std::os::unix::fs::symlink;
    let project = Project::new(&[("../outside/a", "1\n"), ("dotfiles/handwright.toml", "\n"), ("real", "1\n")]);
    project.write("../home/.config/handwright/keep", "");
    symlink(project.root.join("dotfiles/handwright.toml"), project.top.join("home/.config/handwright/config.toml"))
        .unwrap();
    symlink("../outside", project.root.join("folder")).unwrap();
    symlink("../outside/new", project.root.join("dangling")).unwrap();
    for body in [
        "*** Add File: folder/b",
        "*** Add File: dangling",
        "*** Delete File: folder/a",
        "*** Add File: dotfiles/handwright.toml",
    ] {
        assert!(project.apply_patch(body).fails(1).starts_with("patch rejected"), "{body}");
    }
    project.apply_patch("*** Delete File: folder").ok();
    assert_eq!(project.read("../outside/a"), "1\n");

    symlink("real", project.root.join("alias")).unwrap();
    project.apply_patch("*** Update File: alias\n*** Move to: real\n@@\n-1\n+2").ok();
    assert!(project.read("real") == "2\n" && !project.has("alias"));
}

#[cfg(unix)]
#[test]
fn a_protected_name_that_is_a_link_protects_its_target() {
    let project =
        Project::new(&[("config/agent/a", ""), ("hooks/a", ""), ("plain/a", ""), (".git/HEAD", ""), ("sub/a", "")]);
    for (target, link) in [
        ("config/agent", ".claude"),
        ("../hooks", ".git/hooks"),
        ("../plain", "sub/.codex"),
        ("m", "l"),
        ("sub/a", "m"),
    ] {
        std::os::unix::fs::symlink(target, project.root.join(link)).unwrap();
    }
    for path in [".claude/b", "config/agent/b", ".git/hooks/b", "hooks/b", "sub/.codex/b"] {
        assert!(project.apply_patch(&format!("*** Add File: {path}")).fails(1).starts_with("patch rejected"), "{path}");
    }
    assert!(project.apply_patch("*** Update File: l\n*** Move to: m").fails(1).contains("too many levels"));
}

#[test]
fn lines_are_counted_alike_in_utf8_and_utf16() {
    let project = Project::new(&[]);
    let text = "\u{feff}one\r\ntwo\r\nthree\r\nfour";
    project.write("8", text);
    project.write("le", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    project.write("be", text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    for (chunk, counts) in [("-one\n-two\n+1\n+two\n+語", [2, 1]), (" three\n-four\n+4\n+5", [2, 1])] {
        let body = ["8", "be", "le"].map(|name| format!("*** Update File: {name}\n{chunk}")).join("\n");
        project.apply_patch(&body).ok();
        for change in
            project.handwright(&["log", "--json"]).json()["entries"][0]["delta"]["changes"].as_array().unwrap()
        {
            assert_eq!(
                [&change["lines_added"], &change["lines_removed"]],
                counts.map(Into::<serde_json::Value>::into).each_ref()
            );
        }
    }
}
