//! The streaming parser. `patch.lark` holds the regular form; `docs/patch-format.md` lists the irregular ones.
//!
//! This file cuts the input into lines and reads the envelope and file headers; `body` reads what lies under them.

mod body;
mod error;

use std::mem;

use bstr::ByteSlice;
pub use error::{ParseError, ParseErrorKind};

use crate::compare::shorten;
use crate::{Mode, Operation, Patch, Repair, RepairKind};

/// The longest patch accepted: 256 MiB.
pub const MAX_PATCH_BYTES: usize = 256 << 20;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

/// Parses a whole patch.
pub fn parse(text: &[u8], mode: Mode) -> Result<Patch, ParseError> {
    let mut parser = Parser::new(mode);
    match parser.push(text) {
        Ok(()) => parser.finish(),
        Err(error) => {
            use ParseErrorKind::{MissingBegin, MissingEnd, NotUtf8, TooLarge};
            // With the whole text in hand, a missing end is the likelier cause than a bad line.
            if matches!(error.kind, TooLarge | MissingBegin | NotUtf8) || text.rfind(END).is_some() {
                return Err(error);
            }
            Err(ParseError { line: text.lines().count(), kind: MissingEnd })
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    BeforeBegin,
    /// After the opening line or a Delete.
    AwaitingHeader,
    InAdd,
    InUpdate,
    Closed,
}

/// Parses a patch that arrives in pieces, cut anywhere, in time linear in its length.
///
/// ```
/// use handwright_patch::{Mode, Parser};
///
/// let mut parser = Parser::new(Mode::Repair);
/// parser.push(b"*** Begin Patch\n*** Add File: a.txt\n+hel")?;
/// assert_eq!(parser.operations()[0].path(), "a.txt");
/// parser.push(b"lo\n*** End Patch")?;
/// assert_eq!(parser.finish()?.operations.len(), 1);
/// # Ok::<(), handwright_patch::ParseError>(())
/// ```
#[derive(Debug, Clone)]
pub struct Parser {
    mode: Mode,
    state: State,
    patch: Patch,
    /// The start of a line whose LF has not arrived.
    partial: Vec<u8>,
    received: usize,
    line: usize,
    header_line: usize,
    /// The lines that may close the wrappers met before the patch.
    closers: Vec<String>,
    /// The input is one file's body, so no header may appear.
    sealed: bool,
    /// The first non-blank line without `+` in the current Add.
    unmarked: Option<ParseError>,
    /// Where the last chunk's body would end if its indented `*** End Patch` turns out to be the last line.
    indented_end: Option<usize>,
    failed: Option<ParseError>,
}

impl Parser {
    /// A parser that has read nothing.
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            state: State::BeforeBegin,
            patch: Patch::default(),
            partial: Vec::new(),
            received: 0,
            line: 0,
            header_line: 0,
            closers: Vec::new(),
            sealed: false,
            unmarked: None,
            indented_end: None,
            failed: None,
        }
    }

    /// Reads `body` as the lines under `operation`'s header. It cannot start another operation.
    pub(crate) fn parse_body(operation: Operation, body: &str, mode: Mode) -> Result<Patch, ParseError> {
        let mut parser = Self { sealed: true, ..Self::new(mode) };
        parser.open(operation);
        parser.push(body.as_bytes())?;
        parser.finish()
    }

    /// Reads the next piece. The first bad line is an error at once, and on every later call.
    pub fn push(&mut self, mut piece: &[u8]) -> Result<(), ParseError> {
        self.received = self.received.saturating_add(piece.len());
        if self.received > MAX_PATCH_BYTES && self.failed.is_none() {
            self.failed = Some(self.error(ParseErrorKind::TooLarge));
        }
        while self.failed.is_none() {
            // A model's tokens are too short to repay a vector search.
            let end = if piece.len() < 16 { piece.iter().position(|&b| b == b'\n') } else { piece.find_byte(b'\n') };
            let Some(end) = end else {
                self.partial.extend_from_slice(piece);
                return Ok(());
            };
            self.failed = self.complete_line(&piece[..end]).err();
            piece = &piece[end + 1..];
            if self.failed.is_none() && piece.len() >= 256 {
                piece = &piece[self.read_whole_lines(piece)..];
            }
        }
        self.failed.clone().map_or(Ok(()), Err)
    }

    /// The operations so far, the unfinished last one included.
    pub fn operations(&self) -> &[Operation] {
        &self.patch.operations
    }

    /// The name after `*** Environment ID:`, once it has arrived.
    pub fn environment(&self) -> Option<&str> {
        self.patch.environment.as_deref()
    }

    /// How many chunks of the last operation can no longer change.
    pub fn finished_chunks(&self) -> usize {
        let Some(Operation::Update { chunks, .. }) = self.operations().last() else { return 0 };
        let open = self.state == State::InUpdate && chunks.last().is_some_and(|chunk| !chunk.end_of_file);
        chunks.len() - usize::from(open)
    }

    /// Ends the input. Fails unless the patch was closed.
    pub fn finish(mut self) -> Result<Patch, ParseError> {
        if let Some(error) = self.failed {
            return Err(error);
        }
        if !self.partial.is_empty() {
            let may_be_cut = !self.sealed
                && !matches!(self.state, State::BeforeBegin | State::Closed)
                && !self.partial.contains_str(END);
            let read = self.complete_line(b"");
            if !may_be_cut {
                read?;
            }
        }
        let ends_here = self.sealed || self.take_indented_end();
        match self.state {
            State::Closed => {}
            State::BeforeBegin => return Err(ParseError { line: 1, kind: ParseErrorKind::MissingBegin }),
            _ if ends_here => self.close_operation()?,
            _ => return Err(self.error(ParseErrorKind::MissingEnd)),
        }
        Ok(self.patch)
    }

    /// Reads the lines before the first that is cut off or not UTF-8, and gives their length. One check serves them all.
    fn read_whole_lines(&mut self, bytes: &[u8]) -> usize {
        let text = str::from_utf8(bytes).or_else(|error| str::from_utf8(&bytes[..error.valid_up_to()]));
        let (text, mut start) = (text.unwrap_or_default(), 0);
        let read = |end| self.read_line(Some(&text[mem::replace(&mut start, end + 1)..end]));
        self.failed = memchr::memchr_iter(b'\n', text.as_bytes()).try_for_each(read).err();
        start
    }

    fn complete_line(&mut self, rest: &[u8]) -> Result<(), ParseError> {
        if self.partial.is_empty() {
            return self.read_line(rest.to_str().ok());
        }
        let mut line = mem::take(&mut self.partial);
        line.extend_from_slice(rest);
        let read = self.read_line(line.to_str().ok());
        line.clear();
        self.partial = line;
        read
    }

    /// `line` is none if it is not UTF-8.
    fn read_line(&mut self, line: Option<&str>) -> Result<(), ParseError> {
        self.line = if self.state == State::BeforeBegin { 1 } else { self.line + 1 };
        let line = line.ok_or_else(|| self.error(ParseErrorKind::NotUtf8))?;
        let line = line.strip_suffix('\r').unwrap_or(line);
        let state = self.state;
        match state {
            State::BeforeBegin => self.read_opening(line.trim()),
            State::AwaitingHeader if line.trim().is_empty() && self.repair(RepairKind::StrayBlankLine) => Ok(()),
            State::AwaitingHeader if self.read_header(line.trim())? => Ok(()),
            State::AwaitingHeader => Err(self.error(ParseErrorKind::BadHeader(shorten(line.trim())))),
            State::InAdd => self.read_add_line(line),
            State::InUpdate => self.read_update_line(line),
            State::Closed => self.read_closing(line.trim()),
        }
    }

    fn read_opening(&mut self, mut line: &str) -> Result<(), ParseError> {
        if line.starts_with('\u{feff}') && self.repair(RepairKind::Wrapper) {
            line = line.trim_start_matches('\u{feff}').trim_start();
        }
        if line == BEGIN {
            self.state = State::AwaitingHeader;
        } else if !line.is_empty() {
            let codex_accepts = matches!(line, "<<EOF" | "<<'EOF'" | "<<\"EOF\"");
            match closer_of(line) {
                Some(closer) if self.closers.len() < 2 && (codex_accepts || self.repair(RepairKind::Wrapper)) => {
                    self.closers.push(closer.to_owned());
                }
                _ => return Err(self.error(ParseErrorKind::MissingBegin)),
            }
        }
        Ok(())
    }

    fn read_closing(&mut self, line: &str) -> Result<(), ParseError> {
        let closes_wrapper = self.closers.iter().any(|closer| line.ends_with(closer.as_str()));
        let stray_closer = matches!(line, "EOF" | "```");
        if line.is_empty() || line == END || closes_wrapper || (stray_closer && self.repair(RepairKind::Wrapper)) {
            return Ok(());
        }
        Err(self.error(ParseErrorKind::TextAfterEnd))
    }

    /// Acts on `line` if it closes the patch or starts an operation.
    fn read_header(&mut self, line: &str) -> Result<bool, ParseError> {
        if line == END {
            self.close_operation()?;
            self.state = State::Closed;
            return Ok(true);
        }
        if self.sealed || !line.starts_with('*') {
            return Ok(false);
        }
        if let Some(name) = line.strip_prefix("*** Environment ID:").filter(|_| self.operations().is_empty()) {
            if self.patch.environment.replace(name.trim().to_owned()).is_some() {
                return Err(self.error(ParseErrorKind::RepeatedEnvironment));
            }
            return if name.is_empty() { Err(self.error(ParseErrorKind::EmptyEnvironment)) } else { Ok(true) };
        }
        let operation = match line.split_once(" File: ") {
            Some(("*** Add", path)) => Operation::Add { path: path.to_owned(), content: String::new() },
            Some(("*** Delete", path)) => Operation::Delete { path: path.to_owned() },
            Some(("*** Update", path)) => {
                Operation::Update { path: path.to_owned(), move_to: None, chunks: Vec::new() }
            }
            _ => return Ok(false),
        };
        self.close_operation()?;
        self.open(operation);
        Ok(true)
    }

    fn open(&mut self, operation: Operation) {
        self.state = match operation {
            Operation::Add { .. } => State::InAdd,
            Operation::Delete { .. } => State::AwaitingHeader,
            Operation::Update { .. } => State::InUpdate,
        };
        self.header_line = self.line.max(1);
        self.unmarked = None;
        self.patch.operations.push(operation);
    }

    /// Records a repair, or answers `false` if repairs are off.
    fn repair(&mut self, kind: RepairKind) -> bool {
        let allowed = self.mode == Mode::Repair;
        if allowed && self.patch.repairs.iter().all(|repair| repair.kind != kind) {
            self.patch.repairs.push(Repair { kind, chunk: None, line: self.line });
        }
        allowed
    }

    fn error(&self, kind: ParseErrorKind) -> ParseError {
        ParseError { line: self.line.max(1), kind }
    }
}

/// The line that ends the Markdown fence or heredoc that `line` opens. A `cd` before a heredoc would change what the
/// paths mean, so only the bare command is a wrapper.
fn closer_of(line: &str) -> Option<&str> {
    let is_word = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if line.starts_with("```") || line.starts_with("~~~") {
        return is_word(line.trim_start_matches(['`', '~', ' '])).then(|| &line[..3]);
    }
    let (command, word) = line.split_once("<<")?;
    let word = word.trim_matches(['-', ' ', '\'', '"']);
    (matches!(command.trim_end(), "" | "apply_patch" | "applypatch") && !word.is_empty() && is_word(word))
        .then_some(word)
}
