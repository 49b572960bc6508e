//! Refusals in words that a model can act on without reading the file again.

use std::fmt::{self, Write};

use super::{Cause, Failure, FileLine, Refusal};
use crate::compare::{LONGEST_QUOTE, common_ends};

/// The size that a reply aims for, in bytes.
const BUDGET: usize = 3000;

/// How much of the file a reply quotes.
#[derive(Clone, Copy)]
struct Detail {
    /// Lines for each chunk.
    lines: usize,
    /// Bytes for each line.
    width: usize,
    /// Chunks for each file, and files.
    items: usize,
}

/// Tried in turn, until the reply fits.
const DETAILS: [Detail; 7] = [
    Detail { lines: 40, width: LONGEST_QUOTE + 6, items: 100 },
    Detail { lines: 12, width: LONGEST_QUOTE + 6, items: 100 },
    Detail { lines: 6, width: 400, items: 100 },
    Detail { lines: 3, width: 200, items: 100 },
    Detail { lines: 1, width: 160, items: 100 },
    Detail { lines: 1, width: 120, items: 8 },
    Detail { lines: 1, width: 120, items: 4 },
];

/// The reply to a refused patch: each file's refusal under its display path, then each of the caller's `other`
/// failures, then the sentence that nothing was written. It has no final newline.
pub fn explain(files: &[(&str, &Refusal)], other: &[String]) -> String {
    let mut reply = String::new();
    for detail in DETAILS {
        reply.clear();
        // Writing to a string cannot fail.
        _ = write_files(&mut reply, files, detail);
        if reply.len() <= BUDGET {
            break;
        }
    }
    for failure in other {
        reply.extend([failure.trim_end(), "\n"]);
    }
    reply + "Nothing was written."
}

fn write_files(out: &mut String, files: &[(&str, &Refusal)], detail: Detail) -> fmt::Result {
    for &(path, refusal) in files.iter().take(detail.items) {
        let path = visible(path);
        match refusal {
            Refusal::Encoding { fault } => writeln!(out, "Failed to write file {path}: {fault}")?,
            Refusal::Chunks { failures, fine } => {
                match failures.first().map(|failure| &failure.cause) {
                    Some(Cause::AnchorNotFound { anchor }) => {
                        writeln!(out, "Failed to find context '{}' in {path}", visible(anchor))?;
                    }
                    _ => writeln!(out, "Failed to find expected lines in {path}:")?,
                }
                let shown = if out.len() > BUDGET { 1 } else { detail.items }.min(failures.len());
                for failure in &failures[..shown] {
                    write_failure(out, failure, detail)?;
                }
                if shown < failures.len() {
                    writeln!(out, "Also failed: {}.", chunk_list(failures[shown..].iter().map(|rest| rest.chunk)))?;
                }
                if !fine.is_empty() {
                    writeln!(out, "Fine as sent: {}.", chunk_list(fine.iter().copied()))?;
                }
            }
        }
    }
    if let Some(rest) = files.get(detail.items..).filter(|rest| !rest.is_empty()) {
        let paths: Vec<_> = rest.iter().take(20).map(|(path, _)| visible(path)).collect();
        writeln!(out, "{} more files failed, among them {}.", rest.len(), paths.join(", "))?;
    }
    Ok(())
}

fn write_failure(out: &mut String, failure: &Failure, detail: Detail) -> fmt::Result {
    write!(out, "Chunk {}: ", failure.chunk)?;
    write_cause(out, &failure.cause, detail)?;
    out.push_str(if failure.lines.is_empty() { "\n" } else { " The file has:\n" });

    // Keep the lines nearest to a difference.
    let lines = &failure.lines;
    let marked: Vec<_> = (0..lines.len()).filter(|&at| lines[at].sent.is_some() || lines[at].unlisted).collect();
    let mut shown: Vec<_> = (0..lines.len()).collect();
    shown.sort_by_key(|&at| marked.iter().map(|mark| mark.abs_diff(at)).min());
    shown.truncate(detail.lines);
    shown.sort_unstable();
    let mut expected = None;
    for line in shown.into_iter().map(|at| &lines[at]) {
        if expected.replace(line.number + 1).is_some_and(|number| number != line.number) {
            writeln!(out, "   ...")?;
        }
        write_line(out, line, detail.width)?;
    }
    for line in failure.missing.iter().take(detail.lines.div_ceil(3)) {
        writeln!(out, "  not found|{}", window(line, 0, detail.width))?;
    }
    Ok(())
}

fn write_cause(out: &mut String, cause: &Cause, detail: Detail) -> fmt::Result {
    let words = match cause {
        Cause::RemovedLinesDiffer => "a line to remove reads differently in the file (marked !).",
        Cause::RemovedLinesAbsent => "lines to remove are not in the file.",
        Cause::RemovedLinesInterrupted => "the file has other lines (marked >) among those to remove. List them too.",
        Cause::ContextDiffers => "its context differs from the file (! changed, > left out), so it has no sure place.",
        Cause::Garbled => {
            "its text is garbled: the file was read or the patch sent through the wrong code page. Read and send UTF-8 \
             (in PowerShell: Get-Content -Encoding UTF8)."
        }
        Cause::Escaped => "it has backslash escapes that the file does not. Send every line unescaped.",
        Cause::NoPlace => "it only adds lines, and nothing says where. Give context lines or an '@@ line' to follow.",
        Cause::ResendsFile => {
            "it would append a second copy of the file's start. To replace the file, use '*** Add File'; to append, \
             give its last line as context."
        }
        Cause::Indentation => "its indentation differs from the file's (marked !), so it is unsure how it was meant.",
        Cause::TooRepetitive => "the file is too repetitive to search. Send fewer chunks, copied exactly and in order.",
        Cause::AlreadyApplied { line } => {
            return write!(
                out,
                "already applied, at line {line}. Leave it out, or to add a second copy give context on both sides."
            );
        }
        Cause::AnchorNotFound { anchor } => {
            let anchor = window(anchor, 0, detail.width);
            return write!(out, "no line from the chunk before onwards is '{anchor}'. An anchor is one whole line.");
        }
        Cause::Misplaced { line } => {
            return write!(
                out,
                "its lines are at line {line}, which is not where its anchor, order or '*** End of File' puts them."
            );
        }
        Cause::Collides { other, line } => {
            return write!(out, "chunk {other} changes the same place, at line {line}. Merge the two.");
        }
        Cause::UnmarkedLine { text } => {
            return write!(out, "'{}' must start with ' ', '+' or '-'.", window(text, 0, detail.width));
        }
        Cause::Ambiguous { candidates } => {
            out.push_str("it fits more than one place. Add context, or start it with the anchor of the one you mean:");
            for candidate in candidates.iter().take(detail.lines.max(2)) {
                match &candidate.anchor {
                    Some(anchor) => write!(out, "\n  line {}: @@ {}", candidate.line, visible(anchor))?,
                    None => write!(out, "\n  line {}: (no anchor picks it)", candidate.line)?,
                }
            }
            return Ok(());
        }
    };
    out.write_str(words)
}

fn write_line(out: &mut String, line: &FileLine, width: usize) -> fmt::Result {
    let FileLine { number, text, sent, unlisted } = line;
    let Some(sent) = sent else {
        return writeln!(out, "{} {number:>4}|{}", if *unlisted { '>' } else { ' ' }, window(text, 0, width));
    };
    let at = text.floor_char_boundary(common_ends(text.as_bytes(), sent.as_bytes()).0);
    writeln!(out, "! {number:>4}|{}", window(text, at, width))?;
    writeln!(out, "  sent|{}", window(sent, at, width.min(160)))?;
    // Where the eye cannot tell the two apart, name the characters.
    let (has, got) = (text[at..].chars().next(), sent[at..].chars().next());
    if text == sent && text.contains('\u{fffd}') {
        writeln!(out, "       U+FFFD stands for a byte that is not UTF-8. Only a command can change this line.")?;
    } else if [has, got].into_iter().flatten().any(|c| c != ' ' && !c.is_ascii_graphic())
        || text.split_whitespace().flat_map(str::chars).eq(sent.split_whitespace().flat_map(str::chars))
    {
        let column = text[..at].chars().count() + 1;
        writeln!(out, "       column {column}: the file has {}, the chunk {}", name(has), name(got))?;
    }
    Ok(())
}

fn name(character: Option<char>) -> String {
    match character {
        None => "nothing more".into(),
        Some(' ') => "a space".into(),
        Some('\t') => "a tab".into(),
        Some(c) if c.is_ascii_graphic() => format!("'{c}'"),
        Some(c) => format!("U+{:04X}", u32::from(c)),
    }
}

/// About `width` bytes of `line` that include the byte at `focus`.
fn window(line: &str, focus: usize, width: usize) -> String {
    let start = line.floor_char_boundary(focus.saturating_sub(width / 2).min(line.len().saturating_sub(width)));
    let end = line.floor_char_boundary(start + width);
    let cut = |cut| if cut { "…" } else { "" };
    format!("{}{}{}", cut(start > 0), visible(&line[start..end]), cut(end < line.len()))
}

/// Spells out the characters that would act on a terminal or reorder what it shows.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => shown.extend(c.escape_unicode()),
            _ if c.is_control() && c != '\t' => shown.extend(c.escape_unicode()),
            _ => shown.push(c),
        }
    }
    shown
}

/// `chunks 1-3, 5`, for ascending numbers.
fn chunk_list(numbers: impl Iterator<Item = usize>) -> String {
    const MOST: usize = 12;
    let numbers: Vec<_> = numbers.collect();
    let span = |span: &[usize]| match span {
        [first, .., last] => format!("{first}-{last}"),
        _ => span[0].to_string(),
    };
    let mut spans: Vec<_> = numbers.chunk_by(|a, b| a + 1 == *b).take(MOST + 1).map(span).collect();
    if spans.len() > MOST {
        spans[MOST] = format!("… ({} in all)", numbers.len());
    }
    format!("chunk{} {}", if numbers.len() == 1 { "" } else { "s" }, spans.join(", "))
}
