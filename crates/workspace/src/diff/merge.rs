//! Carrying a change over to a text that has moved on.

use super::{Form, lines};
use crate::body::{Body, Edit};

/// The edits that do to `current` what turns `base` into `wanted`. None if they touch the same lines.
pub(crate) fn merge(base: &Body, current: &Body, wanted: &Body) -> Option<Vec<Edit>> {
    let form = Form::of(base);
    let (base_bytes, current_bytes) = (base.bytes(), current.bytes());
    let newline: &[u8] = match form {
        _ if Form::of(current) != form || Form::of(wanted) != form => return None,
        Form::Binary => return None,
        Form::Utf16 { big_endian: true } => b"\0\n",
        Form::Utf16 { big_endian: false } => b"\n\0",
        Form::Text if base_bytes.contains(&b'\n') || !base_bytes.contains(&b'\r') => b"\n",
        Form::Text => b"\r",
    };
    let since = lines::between(&base_bytes, &current_bytes, newline);
    let mut since = since.iter().peekable();
    let mine = if newline == b"\n" && wanted.edits.is_empty() && base.shares_base_with(wanted) {
        // The recorded edits say which of several equal lines was meant, which no comparison can.
        lines::aligned(&base_bytes, &base.inverse())
    } else {
        lines::between(&base_bytes, &wanted.bytes(), newline)
    };
    // Two insertions at one place have no order, and nothing can follow a last line that is left open.
    let precedes = |first: &Edit, second: &Edit| {
        first.range.end <= second.range.start
            && !(first.range.is_empty() && first.range == second.range)
            && (first.bytes.is_empty() || first.bytes.ends_with(newline))
    };
    let (mut merged, mut added, mut removed) = (Vec::new(), 0, 0);
    // The later change that was last found to have done an edit's work.
    let mut twin = None;
    let mut mine = mine.into_iter().peekable();
    while let Some(edit) = mine.next() {
        let mut above = None;
        while let Some(other) = since.next_if(|other| precedes(other, &edit)) {
            added += other.bytes.len();
            removed += other.range.len();
            above = Some(other);
        }
        let below = since.peek().copied();
        if below.is_some_and(|other| *other != edit && !precedes(&edit, other)) {
            return None;
        }
        // Among lines that repeat, the same change can be written in several places.
        let below = below.filter(|&other| *other == edit || mine.peek().is_none_or(|next| precedes(other, next)));
        let neighbours = [below, above].into_iter().flatten().filter(|&other| twin != Some(other));
        if let Some(other) = neighbours.clone().find(|other| have_same_effect(&base_bytes, &edit, other)) {
            twin = Some(other);
        } else if neighbours.clone().any(|other| may_insert_at_one_place(&base_bytes, &edit, other, newline)) {
            return None;
        } else {
            let range = edit.range.start + added - removed..edit.range.end + added - removed;
            merged.push(Edit { range, bytes: edit.bytes });
        }
    }
    Some(merged)
}

fn have_same_effect(base: &[u8], one: &Edit, other: &Edit) -> bool {
    let (start, end) = (one.range.start.min(other.range.start), one.range.end.max(other.range.end));
    let [one, other] = [one, other]
        .map(|edit| base[start..edit.range.start].iter().chain(&edit.bytes).chain(&base[edit.range.end..end]));
    one.eq(other)
}

/// Whether both only insert, and could as well be written at the same place.
fn may_insert_at_one_place(base: &[u8], one: &Edit, other: &Edit, newline: &[u8]) -> bool {
    if !one.range.is_empty() || !other.range.is_empty() {
        return false;
    }
    let (upper, lower) = if one.range.start < other.range.start { (one, other) } else { (other, one) };
    let gap = &base[upper.range.start..lower.range.start];
    let down = upper.bytes.iter().chain(gap).zip(gap).take_while(|(a, b)| a == b).count();
    let up = gap.iter().chain(&lower.bytes).rev().zip(gap.iter().rev()).take_while(|(a, b)| a == b).count();
    (gap.len() - up..=down).any(|at| at == 0 || gap[..at].ends_with(newline))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(base: &[u8], current: &[u8], wanted: &[u8]) -> Option<Vec<u8>> {
        let [base, current, wanted] = [base, current, wanted].map(|bytes| Body::from(bytes.to_vec()));
        merge(&base, &current, &wanted).map(|edits| current.edited(edits).bytes().to_vec())
    }

    #[test]
    fn changes_that_do_not_overlap_are_both_kept() {
        for (base, current, wanted, expected) in [
            ("a\nb\nc\n", "top\na\nb\nc\n", "a\nb\nC\n", Some("top\na\nb\nC\n")),
            ("a\nb\nc\n", "A\nb\nc\n", "a\nB\nc\n", Some("A\nB\nc\n")),
            ("a\nb\nc\nd\n", "a\nB\nc\nd\n", "a\nB\nc\nD\n", Some("a\nB\nc\nD\n")),
            ("a\rb\rc\r", "A\rb\rc\r", "a\rb\rC\r", Some("A\rb\rC\r")),
            ("a\nb\nc\n", "a\nX\nc\n", "a\nY\nc\n", None),
            ("a\nc\n", "a\nX\nc\n", "a\nY\nc\n", None),
            ("a\nb\n", "a\nb\nlater\n", "a", None),
            ("a\0\nb\nc\n", "a\0\nB\nc\n", "a\0\nb\nC\n", None),
        ] {
            let result = merged(base.as_bytes(), current.as_bytes(), wanted.as_bytes());
            assert_eq!(result.as_deref(), expected.map(str::as_bytes), "{base:?} {current:?} {wanted:?}");
        }
    }

    #[test]
    fn a_change_that_was_taken_back_by_hand_is_not_taken_back_again() {
        let (a, b) = ("@test\ndef a():\n\n", "@test\ndef b():\n\n");
        for (before, range, bytes, current, expected) in [
            (format!("{a}{b}"), 6..22, "", format!("{a}{b}end\n"), Some(format!("{a}{b}end\n"))),
            (format!("{a}{b}"), 6..22, "", format!("@test\ndef c():\n\n{b}"), None),
            ("x\nx\ny\n".into(), 0..0, "x\n", "x\nx\ny\nend\n".into(), Some("x\nx\ny\nend\n".into())),
            ("f(b)\nf(a)\n".into(), 0..5, "", "f(a)\ng(a)\n".into(), Some("f(b)\nf(a)\ng(a)\n".into())),
        ] {
            let before = Body::from(before.into_bytes());
            let after = before.edited(vec![Edit { range, bytes: bytes.into() }]);
            let current = Body::from(current.into_bytes());
            let undone = merge(&after, &current, &before).map(|edits| current.edited(edits).bytes().to_vec());
            assert_eq!(undone.map(|bytes| String::from_utf8(bytes).unwrap()), expected);
        }
    }

    #[test]
    fn later_lines_survive_among_lines_that_repeat() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let base: Vec<&str> = (0..rng.usize(..9)).map(|_| rng.choice(["a\n", "a\n", "b\n"]).unwrap()).collect();
            let mut edits = |novel: &str| -> Vec<Edit> {
                let edit = |line: usize| {
                    let bytes = rng.choice(["", "", "a\n", "b\na\n", novel])?.into();
                    Some(Edit { range: 2 * line..2 * (line + rng.usize(..2)), bytes }).filter(|_| rng.u8(..3) == 0)
                };
                (0..base.len()).filter_map(edit).collect()
            };
            let before = Body::from(base.concat().into_bytes());
            let after = before.edited(edits("patched\n"));
            let later = Body::from(before.edited(edits("L\n")).bytes().to_vec());
            let Some(undoing) = merge(&after, &later, &before) else { continue };
            let count = |body: &Body| memchr::memchr_iter(b'L', &body.bytes()).count();
            assert_eq!(count(&later.edited(undoing)), count(&later), "{after:?} {later:?}");
        }
    }

    #[test]
    fn utf16_merges_by_its_own_lines() {
        let wide =
            |text: &str| "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        let [base, current, wanted, expected]: [Vec<u8>; 4] =
            ["上\nb\nc\n", "上上\nb\nc\n", "上\nb\n", "上上\nb\n"].map(wide);
        assert_eq!(merged(&base, &current, &wanted), Some(expected));
    }
}
