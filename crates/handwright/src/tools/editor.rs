//! Anthropic's text editor tool. Its edits are planned, judged, committed and journalled as a patch's are.

use std::ops::Range;
use std::path::Path;

use handwright_patch as patch;
use handwright_workspace::Follow;
use serde::Deserialize;

use super::definitions::shorten;
use crate::patching::Planner;
use crate::{Action, Entries, Error, PatchOptions, Problem, Reply, Result, Revert, Session, Verb};

/// How far back `undo_edit` looks.
const UNDO_REACH: usize = 1000;
const MOST_LISTED: usize = 1000;

#[derive(Deserialize)]
pub(super) struct Call {
    path: String,
    #[serde(flatten)]
    command: Command,
}

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
enum Command {
    View {
        view_range: Option<(usize, i64)>,
    },
    Create {
        file_text: String,
    },
    StrReplace {
        old_str: String,
        #[serde(default)]
        new_str: String,
    },
    Insert {
        insert_line: usize,
        #[serde(alias = "new_str")]
        insert_text: String,
    },
    UndoEdit,
}

/// Whole lines, counted from 0, and the text that takes their place.
type Rewrite = (Range<usize>, String);

impl Session {
    pub(super) fn anthropic_editor(&self, Call { path, command }: Call) -> Result<Reply> {
        let edit = |verb, work: &dyn Fn(&mut Planner) -> Result<(), Problem>| {
            let applied = self.transact(self.next_call(), &PatchOptions::default(), |planner| {
                planner.attempt(verb, &path, &path, work)
            });
            applied.map(Reply::from)
        };
        match command {
            Command::View { view_range } => self.view(&path, view_range).map(|text| Reply::saying(shorten(&text))),
            Command::Create { file_text } => edit(Verb::Add, &|planner| planner.add(&path, &file_text)),
            Command::StrReplace { old_str, new_str } => edit(Verb::Update, &|planner| {
                planner.rewrite(&path, |text| replacement(text, &unix(&old_str), &unix(&new_str)))
            }),
            Command::Insert { insert_line, insert_text } => edit(Verb::Update, &|planner| {
                planner.rewrite(&path, |text| insertion(text, insert_line, unix(&insert_text)))
            }),
            Command::UndoEdit => self.undo_edit(&path),
        }
    }

    fn view(&self, path: &str, range: Option<(usize, i64)>) -> Result<String> {
        let real = crate::real_path(&self.options().cwd.join(path));
        if real.is_dir() && !self.shared.policy.is_hidden(&real) {
            let mut names = Vec::new();
            self.list(&real, Path::new(path), 2, &mut names);
            return Ok(names.join("\n"));
        }
        let mut planner = Planner::new(self, self.workdir(None)?);
        let text = planner.text(path).map(|(_, text)| text).map_err(|problem| {
            Error::invalid(match problem {
                Problem::Missing { .. } => format!("{path}: No such file or directory"),
                Problem::Unusable { message } | Problem::Unwritable { message } | Problem::Unmatched { message } => {
                    format!("Cannot view {path}: {message}")
                }
                Problem::Refused { refusal } => format!("Cannot view {path}: {refusal}"),
            })
        })?;
        let count = text.lines().count();
        let (first, last) =
            range.map_or((1, count), |(first, last)| (first, usize::try_from(last).unwrap_or(count).min(count)));
        if range.is_some() && !(1..=last).contains(&first) {
            return Err(Error::invalid(format!("`view_range` must lie within the file's {count} lines")));
        }
        Ok((1..)
            .zip(text.lines())
            .take(last)
            .skip(first - 1)
            .map(|(number, line)| format!("{number:6}\t{line}\n"))
            .collect())
    }

    fn list(&self, folder: &Path, shown: &Path, depth: usize, names: &mut Vec<String>) {
        let mut entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().collect();
        entries.retain(|entry| {
            !entry.file_name().as_encoded_bytes().starts_with(b".") && !self.shared.policy.is_hidden(&entry.path())
        });
        entries.sort_by_key(|entry| entry.file_name());
        for entry in entries {
            let (shown, is_folder) = (shown.join(entry.file_name()), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            names.push(format!("{}{}", handwright_workspace::shown(&shown), if is_folder { "/" } else { "" }));
            if is_folder && depth > 1 && names.len() < MOST_LISTED {
                self.list(&entry.path(), &shown, depth - 1, names);
            }
        }
    }

    fn undo_edit(&self, path: &str) -> Result<Reply> {
        let real = crate::real_path(&self.options().cwd.join(path));
        let is_it = |entry: &crate::LogEntry| {
            let touches = entry.delta.changes.iter().any(|change| self.root().join(&change.path) == real);
            touches && !entry.undone && matches!(entry.action, Action::Patch { .. })
        };
        let entry = self.log(UNDO_REACH)?.into_iter().find(is_it);
        let entry = entry.ok_or_else(|| Error::invalid(format!("there is no edit of {path} to undo")))?;
        let paths = if entry.delta.changes.len() > 1 { vec![real] } else { Vec::new() };
        Ok(Reply::of_rewind("Undone", self.undo(&Revert { entries: Entries::One(entry.id), paths, force: false })?))
    }
}

impl Planner {
    /// A file's text as a model reads it: decoded, with no byte-order mark, and with LF for every line ending.
    fn text(&mut self, path: &str) -> Result<(std::path::PathBuf, String), Problem> {
        let real = self.resolve(path, Follow::All)?;
        let source = self.read(&real)?;
        let text = self.with_encoding(&real, |declared| patch::decode(&source, declared))?;
        Ok((real, text))
    }

    fn rewrite(&mut self, path: &str, decide: impl FnOnce(&str) -> Result<Rewrite, String>) -> Result<(), Problem> {
        let (real, text) = self.text(path)?;
        let (lines, added) = decide(&text).map_err(|message| Problem::Unmatched { message })?;
        let source = self.read(&real)?;
        let splice = self.with_encoding(&real, |declared| patch::replace_lines(&source, lines, &added, declared))?;
        self.edit(&real, splice)
    }
}

fn unix(text: &str) -> String {
    text.replace("\r\n", "\n")
}

fn replacement(text: &str, old: &str, new: &str) -> Result<Rewrite, String> {
    let line_of = |offset: usize| text[..offset].bytes().filter(|&byte| byte == b'\n').count();
    let Some(start) = text.find(old).filter(|_| !old.is_empty()) else {
        return Err("`old_str` is not in the file. It must match exactly, whitespace included.".into());
    };
    // Searching from the end finds a match that overlaps the first, too.
    if let Some(last) = text.rfind(old).filter(|last| *last != start) {
        let (first, last) = (line_of(start) + 1, line_of(last) + 1);
        return Err(format!(
            "`old_str` matches more than once, first at line {first} and last at line {last}. Add the lines around it."
        ));
    }
    let end = start + old.len();
    let (from, to) = (
        text[..start].rfind('\n').map_or(0, |at| at + 1),
        text[end..].find('\n').map_or(text.len(), |at| end + at + 1),
    );
    let after = format!("{}{new}{}", &text[from..start], &text[end..to]);
    let (before, after): (Vec<&str>, Vec<&str>) =
        (text[from..to].split_inclusive('\n').collect(), after.split_inclusive('\n').collect());
    // Lines that stay the same are left out, so that they keep their own bytes.
    let above = before.iter().zip(&after).take_while(|(old, new)| old == new).count();
    let below =
        before[above..].iter().rev().zip(after[above..].iter().rev()).take_while(|(old, new)| old == new).count();
    let first = line_of(from);
    Ok((first + above..first + before.len() - below, after[above..after.len() - below].concat()))
}

fn insertion(text: &str, after_line: usize, mut added: String) -> Result<Rewrite, String> {
    let count = text.lines().count();
    if after_line > count {
        return Err(format!("`insert_line` is {after_line}, and the file has {count} lines."));
    }
    added.extend((!added.ends_with('\n')).then_some('\n'));
    Ok((after_line..after_line, added))
}
