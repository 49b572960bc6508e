//! Drafting a patch's operations in order, and gathering every reason why they do not fit.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use handwright_patch::{self as patch, Chunk, Operation, Patch, Placed};
use handwright_policy::Decision;
use handwright_workspace::{Draft, Edit, Follow, Plan};

use super::ahead::{self, Ahead};
use super::lookalike::Lookalikes;
use super::{Applied, FileFailure, FileRepair, Note, Problem, Touched, Verb, encoding};
use crate::{Error, Result, Session};

pub(crate) struct Planner {
    session: Session,
    base: PathBuf,
    draft: Draft,
    /// Every real path that an operation names.
    named: Vec<PathBuf>,
    /// Those of operations that failed. Later operations on them cannot be judged.
    spoiled: HashSet<PathBuf>,
    lookalikes: Lookalikes,
    applied: Applied,
    failures: Vec<FileFailure>,
}

impl Planner {
    pub fn new(session: &Session, base: PathBuf) -> Planner {
        Planner {
            session: session.clone(),
            base,
            draft: session.shared.workspace.draft(),
            named: Vec::new(),
            spoiled: HashSet::new(),
            lookalikes: Lookalikes::default(),
            applied: Applied::default(),
            failures: Vec::new(),
        }
    }

    pub fn patch(&mut self, patch: &Patch) {
        self.applied
            .repairs
            .extend(patch.repairs.iter().map(|repair| FileRepair { path: None, repair: repair.clone() }));
        let mut ahead = ahead::place(&self.session, &mut self.draft, &self.base, &patch.operations).into_iter();
        patch.operations.iter().for_each(|operation| self.operation(operation, ahead.next().flatten()));
    }

    pub fn operation(&mut self, operation: &Operation, ahead: Option<Ahead>) {
        match operation {
            Operation::Add { path, content } => {
                self.attempt(Verb::Add, path, path, |planner| planner.add(path, content))
            }
            Operation::Delete { path } => self.attempt(Verb::Delete, path, path, |planner| {
                let real = planner.resolve(path, Follow::Parents)?;
                Ok(planner.draft.remove(&real)?)
            }),
            Operation::Update { path, move_to, chunks } => {
                self.attempt(Verb::Update, path, move_to.as_ref().unwrap_or(path), |planner| {
                    let destination = move_to.as_ref().map(|to| planner.resolve(to, Follow::Parents)).transpose()?;
                    if !chunks.is_empty() {
                        planner.update(path, chunks, ahead)?;
                    }
                    move_to.iter().zip(destination).try_for_each(|(to, real)| planner.rename(path, to, real))
                })
            }
        }
    }

    /// Runs one operation, and notes it in the summary as `shown` or among the failures as `path`.
    pub fn attempt(
        &mut self,
        verb: Verb,
        path: &str,
        shown: &str,
        work: impl FnOnce(&mut Planner) -> Result<(), Problem>,
    ) {
        let first = self.named.len();
        let Err(mut problem) = work(self) else {
            return self.applied.files.push(Touched { verb, path: shown.to_owned() });
        };
        let named = &self.named[first..];
        let follows_failure = named.iter().any(|real| self.spoiled.contains(real));
        self.spoiled.extend(named.iter().cloned());
        if let Problem::Missing { likely } = &mut problem {
            *likely = self.lookalikes.of(&self.session, &self.base, path);
        }
        if !follows_failure {
            let absolute = std::path::absolute(self.base.join(path)).unwrap_or_default().display().to_string();
            self.failures.push(FileFailure { verb, path: path.to_owned(), absolute, problem });
        }
    }

    pub fn resolve(&mut self, path: &str, follow: Follow) -> Result<PathBuf, Problem> {
        if path.ends_with(std::path::is_separator) {
            return Err(Problem::Unusable { message: "the path ends in a slash, so it does not name a file".into() });
        }
        let real = self.draft.resolve(&self.base, Path::new(path), follow)?;
        // A protected name is protected even where it is a link to somewhere that is not.
        let written = self.base.join(path);
        let is_plain = || {
            written.starts_with(self.session.root()) && !written.components().any(|part| part == Component::ParentDir)
        };
        if written != real && is_plain() && self.session.shared.policy.grant_for(&written, &[]).is_some() {
            self.named.push(written);
        }
        self.named.push(real.clone());
        if self.session.shared.policy.is_hidden(&real) {
            // It is not read, so that nothing can quote it. The policy's refusal takes the place of this one.
            return Err(Problem::Unusable { message: "it is hidden".into() });
        }
        Ok(real)
    }

    /// Whether anything is at `path`, if only a link.
    pub fn exists(&mut self, path: &str) -> bool {
        self.resolve(path, Follow::Parents).is_ok_and(|real| self.draft.exists(&real).unwrap_or(false))
    }

    pub fn read(&mut self, real: &Path) -> Result<Arc<Vec<u8>>, Problem> {
        self.draft.read(real)?.ok_or(Problem::Missing { likely: Vec::new() })
    }

    /// Runs `engine` with a way to learn the encoding that the project declares for a file.
    pub fn with_encoding<T>(&mut self, real: &Path, engine: impl FnOnce(&dyn Fn() -> Option<String>) -> T) -> T {
        let (root, draft) = (self.session.root(), RefCell::new(&mut self.draft));
        engine(&|| encoding::declared(&mut draft.borrow_mut(), root, real))
    }

    pub fn add(&mut self, path: &str, content: &str) -> Result<(), Problem> {
        let real = self.resolve(path, Follow::All)?;
        let replaced = self.draft.read(&real)?;
        let bytes = self.with_encoding(&real, |declared| {
            patch::create(content, declared, replaced.as_deref().map(Vec::as_slice))
        })?;
        self.draft.write(&real, bytes.into_owned())?;
        self.applied.notes.extend(replaced.map(|_| Note::Overwrote { path: path.to_owned() }));
        Ok(())
    }

    /// Where `chunks` would go. Nothing is drafted.
    pub fn place(&mut self, path: &str, chunks: &[Chunk], ahead: Option<Ahead>) -> Result<(PathBuf, Placed), Problem> {
        let real = self.resolve(path, Follow::All)?;
        let (source, mode) = (self.read(&real)?, self.session.mode());
        let placed = match ahead.and_then(|ahead| ahead.if_placed_in(&source)) {
            Some(placed) => placed?,
            None => self.with_encoding(&real, |declared| patch::update(&source, chunks, mode, declared))?,
        };
        Ok((real, placed))
    }

    fn update(&mut self, path: &str, chunks: &[Chunk], ahead: Option<Ahead>) -> Result<(), Problem> {
        let (real, Placed { splice, repairs, notes, .. }) = self.place(path, chunks, ahead)?;
        let source = self.read(&real)?;
        if splice.edits().iter().all(|edit| source[edit.range.clone()] == edit.replacement) {
            self.applied.notes.push(Note::Unchanged { path: path.to_owned() });
        }
        drop(source);
        self.edit(&real, splice)?;
        self.applied
            .repairs
            .extend(repairs.into_iter().map(|repair| FileRepair { path: Some(path.to_owned()), repair }));
        self.applied.notes.extend(notes.into_iter().map(|note| Note::Repeated { path: path.to_owned(), note }));
        Ok(())
    }

    pub fn edit(&mut self, real: &Path, splice: patch::Splice) -> Result<(), Problem> {
        let edits = splice.into_edits().into_iter().map(|edit| Edit { range: edit.range, bytes: edit.replacement });
        Ok(self.draft.edit(real, edits.collect())?)
    }

    fn rename(&mut self, path: &str, to: &str, destination: PathBuf) -> Result<(), Problem> {
        let source = self.resolve(path, Follow::Parents)?;
        let destination = Draft::destination(&source, destination, Path::new(to));
        if source == destination {
            return if self.exists(path) { Ok(()) } else { Err(Problem::Missing { likely: Vec::new() }) };
        }
        // A link that took its own target's place would lead only to itself.
        if self.draft.resolve(&self.base, Path::new(path), Follow::All).is_ok_and(|target| target == destination) {
            return Ok(self.draft.remove(&source)?);
        }
        let replaces = self.draft.exists(&destination)?;
        self.draft.rename(&source, &destination)?;
        // A link may have replaced another that it led through.
        self.draft.resolve(&self.base, Path::new(to), Follow::All)?;
        self.applied.notes.extend(replaces.then(|| Note::Overwrote { path: to.to_owned() }));
        Ok(())
    }

    /// Fails if what has been drafted so far is not allowed or does not fit, in that order.
    pub fn verdict(&mut self) -> Result<()> {
        let named = std::mem::take(&mut self.named);
        if !named.is_empty() {
            let _ = self.session.decide_patch(named.iter().map(PathBuf::as_path))?;
        }
        if self.failures.is_empty() {
            return Ok(());
        }
        let failed: HashSet<&str> = self.failures.iter().map(|failure| failure.path.as_str()).collect();
        let fine =
            self.applied.files.iter().filter(|file| !failed.contains(file.path.as_str())).map(|file| file.path.clone());
        Err(Error::Mismatch { failures: self.failures.clone(), fine: fine.collect() })
    }

    /// The plan, the reply if it lands, and whether a person must be asked first.
    pub fn finish(mut self) -> Result<(Plan, Applied, Decision)> {
        if !self.failures.is_empty() {
            self.verdict()?;
        }
        let plan = self.draft.finish();
        let decision = self.session.decide_patch(self.named.iter().map(PathBuf::as_path).chain(plan.paths()))?;
        let shown = |real: &PathBuf| handwright_workspace::shown(real.strip_prefix(&self.base).unwrap_or(real));
        self.applied.notes.extend(plan.unlinked().iter().map(|real| Note::Unlinked { path: shown(real) }));
        self.applied.files.sort_by_key(|file| file.verb);
        Ok((plan, self.applied, decision))
    }
}
