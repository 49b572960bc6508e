//! One file's diff with no envelope or header, as the OpenAI Responses API and Agents SDKs send it.

use serde::{Deserialize, Serialize};

use crate::update::update_utf8;
use crate::{Mode, Operation, ParseError, ParseErrorKind, Parser, Patch, Refusal, Splice};

/// What a diff with no header does to its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OperationKind {
    /// The diff is the new file, each line behind a `+`.
    CreateFile,
    /// The diff is chunks.
    UpdateFile,
    /// The diff is ignored.
    DeleteFile,
}

impl Patch {
    /// A patch of exactly one operation. A header inside `diff` is an error, so it can never name another file.
    ///
    /// `move_to` applies to an update only.
    pub fn from_diff(
        kind: OperationKind,
        path: &str,
        diff: &str,
        move_to: Option<&str>,
        mode: Mode,
    ) -> Result<Self, ParseError> {
        if let Some(bad) = [path].into_iter().chain(move_to).find(|path| path.is_empty() || path.contains(['\n', '\r']))
        {
            return Err(ParseError { line: 1, kind: ParseErrorKind::BadPath(bad.to_owned()) });
        }
        let (path, move_to) = (path.to_owned(), move_to.map(str::to_owned));
        let (operation, body) = match kind {
            OperationKind::CreateFile => (Operation::Add { path, content: String::new() }, diff),
            OperationKind::UpdateFile => (Operation::Update { path, move_to, chunks: Vec::new() }, diff),
            OperationKind::DeleteFile => (Operation::Delete { path }, ""),
        };
        Parser::parse_body(operation, body, mode)
    }
}

/// The `mode` argument of the SDKs' `apply_diff`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiffMode {
    /// The diff edits the text.
    #[default]
    Default,
    /// The diff is a new text, each line behind a `+`. As in the SDKs, the result gets no final newline.
    Create,
}

/// Why [`apply_diff`] failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum DiffError {
    /// The diff is malformed.
    #[error(transparent)]
    Parse(#[from] ParseError),
    /// The diff does not fit the text.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// Applies a diff with no envelope to a text, with repairs on. An empty diff changes nothing.
///
/// ```
/// use handwright_patch::{DiffMode, apply_diff};
///
/// assert_eq!(apply_diff("a\nb\n", "@@\n a\n-b\n+c\n", DiffMode::Default)?, "a\nc\n");
/// # Ok::<(), handwright_patch::DiffError>(())
/// ```
pub fn apply_diff(text: &str, diff: &str, mode: DiffMode) -> Result<String, DiffError> {
    if mode == DiffMode::Default {
        return Ok(place_diff(text.as_bytes(), diff)?.apply_to_str(text));
    }
    let Operation::Add { mut content, .. } = sole_operation(OperationKind::CreateFile, diff)? else { unreachable!() };
    content.truncate(content.strip_suffix('\n').unwrap_or(&content).len());
    Ok(content)
}

/// The edits that [`apply_diff`] makes, for a caller that keeps the text in a form of its own. `text` is UTF-8.
pub fn place_diff(text: &[u8], diff: &str) -> Result<Splice, DiffError> {
    if diff.trim().is_empty() {
        return Ok(Splice::default());
    }
    let Operation::Update { chunks, .. } = sole_operation(OperationKind::UpdateFile, diff)? else { unreachable!() };
    Ok(update_utf8(text, &chunks, Mode::Repair)?.splice)
}

fn sole_operation(kind: OperationKind, diff: &str) -> Result<Operation, ParseError> {
    let mut patch = Patch::from_diff(kind, "text", diff, None, Mode::Repair)?;
    Ok(patch.operations.pop().expect("a diff parses to one operation of its own kind"))
}
