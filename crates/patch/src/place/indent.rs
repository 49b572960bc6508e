//! Carrying a chunk's added lines over to the file's indentation.

use crate::compare::{indentation, is_blank, is_weightless};

/// What turns the indentation that was sent into the file's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shift<'a> {
    None,
    Add(&'a [u8]),
    Remove(&'a [u8]),
    /// The chunk indents with this character where the file uses the other of space and tab.
    Foreign(u8),
}

impl<'a> Shift<'a> {
    /// The one shift that explains every pair of a sent line and the file's. Without one, lines are written as sent.
    pub fn between(pairs: &[(&'a str, &'a [u8])]) -> Self {
        if pairs.iter().all(|(sent, _)| is_weightless(sent)) {
            return Self::None;
        }
        let pairs = pairs.iter().filter(|(sent, _)| !is_blank(sent));
        let mut pairs = pairs.map(|(sent, actual)| (indentation(sent.as_bytes()), indentation(actual)));
        let Some((sent, actual)) = pairs.clone().find(|(sent, actual)| sent != actual) else { return Self::None };
        let shift = match (actual.strip_suffix(sent), sent.strip_suffix(actual)) {
            (Some(prefix), _) => Self::Add(prefix),
            (_, Some(prefix)) => Self::Remove(prefix),
            _ => Self::Foreign(sent[0]),
        };
        let uniform = pairs.all(|(sent, actual)| match shift {
            Self::Add(prefix) => actual.strip_prefix(prefix) == Some(sent),
            Self::Remove(prefix) => sent.strip_prefix(prefix) == Some(actual),
            _ => sent.is_empty() || sent.first() != actual.first(),
        });
        if uniform { shift } else { Self::None }
    }

    /// Whether `sent` is a bracket or the like at another depth than `actual`, and so not the same line at all.
    pub fn mistakes(self, sent: &str, actual: &[u8]) -> bool {
        self == Self::None
            && indentation(sent.as_bytes()) != indentation(actual)
            && !is_blank(sent)
            && is_weightless(sent)
    }

    pub fn moves_lines(self) -> bool {
        matches!(self, Self::Add(_) | Self::Remove(_))
    }

    /// The lines shifted, each ending in LF, or `None` if it is not sure how they were meant.
    pub fn apply(self, lines: &[&str]) -> Option<String> {
        let mut text = String::with_capacity(lines.iter().map(|line| line.len() + 1).sum());
        for &line in lines {
            let kept = match self {
                Self::None => line,
                _ if is_blank(line) => line,
                // One column is a marker's space, lost or doubled, and may have touched the added lines or not.
                Self::Add(b" ") | Self::Remove(b" ") => return None,
                Self::Add(prefix) => {
                    text.extend(prefix.iter().copied().map(char::from));
                    line
                }
                Self::Remove(prefix) => line.as_bytes().starts_with(prefix).then(|| &line[prefix.len()..])?,
                Self::Foreign(indent) => (line.as_bytes()[0] != indent).then_some(line)?,
            };
            text.extend([kept, "\n"]);
        }
        Some(text)
    }
}
