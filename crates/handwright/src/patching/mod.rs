//! The patch tool: plan, decide, perhaps ask, commit.

mod ahead;
mod encoding;
mod failure;
mod lookalike;
mod planner;
mod reply;
mod stream;

use std::path::PathBuf;

use handwright_patch::{Mode, Patch};
use handwright_policy::Decision;
use handwright_workspace::{self as workspace, Action, Locked, Plan};
use serde::{Deserialize, Serialize};

pub(crate) use failure::explain;
pub use failure::{FileFailure, Problem};
pub(crate) use planner::Planner;
pub use reply::{Applied, FileRepair, Note, Touched, Verb};
pub use stream::PatchStream;

use crate::{CallId, DiffStyle, Error, Event, Result, Session, Status, Subject, lock, to_text};

/// How often a patch is planned afresh because a program that takes no lock keeps changing its files.
const ATTEMPTS: usize = 20;

/// How a patch is applied.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PatchOptions {
    /// Where its relative paths start, instead of the session's folder.
    pub workdir: Option<PathBuf>,
    /// Write nothing and ask nobody: only say what would happen.
    pub check: bool,
    /// Fill in [`Applied::diff`].
    pub diff: bool,
    /// A name for this request. If a patch with it has landed already, this one is not applied, and gets its reply.
    pub key: Option<String>,
}

impl Session {
    /// Applies a whole `*** Begin Patch` text: all of it, or none.
    pub fn apply_patch(&self, text: impl AsRef<[u8]>) -> Result<Applied> {
        self.apply(&self.parse(text)?, &PatchOptions::default())
    }

    /// Parses a patch, with repairs unless the settings say `strict`.
    pub fn parse(&self, text: impl AsRef<[u8]>) -> Result<Patch> {
        Ok(handwright_patch::parse(text.as_ref(), self.mode())?)
    }

    /// Applies a parsed patch.
    pub fn apply(&self, patch: &Patch, options: &PatchOptions) -> Result<Applied> {
        self.apply_as(self.next_call(), patch, options)
    }

    pub(crate) fn apply_as(&self, call: CallId, patch: &Patch, options: &PatchOptions) -> Result<Applied> {
        match self.destination(patch.environment.as_deref())? {
            Some(far) => far.apply(self, call, patch, options),
            None => self.transact(call, options, |planner| planner.patch(patch)),
        }
    }

    pub(crate) fn mode(&self) -> Mode {
        if self.options().settings.strict { Mode::Strict } else { Mode::Repair }
    }

    /// Makes the changes that `edit` drafts. It runs again if the files change before they are committed.
    pub(crate) fn transact(
        &self,
        call: CallId,
        options: &PatchOptions,
        edit: impl Fn(&mut Planner),
    ) -> Result<Applied> {
        let mut transaction = Transaction { session: self, call, options, begun: false, approved: None };
        let outcome = transaction.run(edit);
        if transaction.begun {
            self.emit(|| match &outcome {
                Ok(applied) => Event::End { call, status: Status::Completed, delta: applied.delta.clone() },
                Err(error) => Event::End { call, status: Status::of(error), delta: error.delta() },
            });
        }
        outcome
    }
}

struct Transaction<'a> {
    session: &'a Session,
    call: CallId,
    options: &'a PatchOptions,
    begun: bool,
    /// What a person has said yes to. Any other change needs another yes.
    approved: Option<Subject>,
}

impl Transaction<'_> {
    fn run(&mut self, edit: impl Fn(&mut Planner)) -> Result<Applied> {
        let (session, call) = (self.session, self.call);
        let base = session.workdir(self.options.workdir.as_deref())?;
        let mut recoveries = Vec::new();
        for attempt in 1.. {
            session.cancel.check()?;
            let mut locked = session.journal()?;
            recoveries.extend(locked.recoveries().iter().map(|it| Note::Recovered { message: it.to_string() }));
            if let Some(applied) = self.landed_before(&locked)? {
                return Ok(applied);
            }
            let mut planner = Planner::new(session, base.clone());
            edit(&mut planner);
            let (plan, mut applied, decision) = planner.finish()?;
            if self.options.diff || self.options.check {
                applied.diff = Some(to_text(plan.diff(DiffStyle::Readable)));
            }
            if self.options.check {
                return Ok(Applied { delta: plan.delta(), checked: true, ..applied });
            }

            // Handlers run with the lock released. The commit finds out if a file has changed meanwhile.
            let announce = session.listener.is_some() && !self.begun;
            if announce || matches!(decision, Decision::Ask(_)) {
                drop(locked);
                let subject = subject(&plan);
                if announce {
                    self.begun = true;
                    session.emit(|| Event::Begin { call, subject: subject.clone() });
                }
                if let Decision::Ask(question) = decision
                    && self.approved.as_ref() != Some(&subject)
                {
                    session.ask(call, subject.clone(), None, Vec::new(), question)?;
                    self.approved = Some(subject);
                }
                locked = session.journal()?;
                if let Some(applied) = self.landed_before(&locked)? {
                    return Ok(applied);
                }
            }
            session.proceed()?;
            match locked.commit(&plan, Action::Patch { key: self.options.key.clone() }) {
                Ok(delta) => {
                    session.release(locked);
                    applied.notes.append(&mut recoveries);
                    return Ok(Applied { delta, ..applied });
                }
                Err(workspace::Error::Changed { .. }) if attempt < ATTEMPTS => {}
                Err(error @ workspace::Error::RollbackFailed { .. }) => return Err(error.into()),
                Err(error) => return Err(Error::Write { message: error.to_string(), delta: Box::default() }),
            }
        }
        unreachable!("the last attempt returns")
    }

    fn landed_before(&self, locked: &Locked) -> Result<Option<Applied>> {
        Ok(self.options.key.as_ref().map(|key| locked.landed(key)).transpose()?.flatten().map(Applied::recalled))
    }
}

pub(crate) fn subject(plan: &Plan) -> Subject {
    Subject::Patch { changes: plan.delta().changes, diff: to_text(plan.diff(DiffStyle::Readable)) }
}

impl Session {
    /// Whether a patch may write `paths`. A question that nobody can answer is a refusal already.
    pub(crate) fn decide_patch<'a>(&self, paths: impl Iterator<Item = &'a std::path::Path>) -> Result<Decision> {
        match self.shared.policy.decide_patch(paths, &lock(&self.shared.approvals)) {
            Decision::Deny(refusal) => Err(Error::Rejected { command: None, refusal }),
            Decision::Ask(question) if self.approver.is_none() => {
                Err(Error::Rejected { command: None, refusal: question.refusal() })
            }
            decision => Ok(decision),
        }
    }
}
