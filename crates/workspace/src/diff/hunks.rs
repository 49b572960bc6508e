//! The hunks of a diff, each slid to where it reads best.

use std::iter::once;

use imara_diff::{Algorithm, Diff, Hunk, IndentHeuristic, IndentLevel, InternedInput, Token};

use super::pairing::{self, WINDOW};

/// Sliding may scan all the text for each hunk, so a long text is taken in parts. A part ends in the middle of a gap
/// between hunks, once the gap's lines times the part's hunks reach this.
const PART: usize = 1000;

pub(super) fn each(input: &InternedInput<&[u8]>, mut found: impl FnMut(Hunk)) {
    let mut slide = |mut diff: Diff, old: &[Token], new: &[Token], top: (usize, usize)| {
        let indent = |line| IndentLevel::for_ascii_line(input.interner[line].iter().copied(), 8);
        diff.postprocess_with(old, new, IndentHeuristic::new(indent));
        let (old_top, new_top) = (top.0 as u32, top.1 as u32);
        for Hunk { before, after } in diff.hunks() {
            found(Hunk {
                before: old_top + before.start..old_top + before.end,
                after: new_top + after.start..new_top + after.end,
            });
        }
    };
    let (old, new) = (&input.before, &input.after);
    if old.len().max(new.len()) <= WINDOW {
        return slide(Diff::compute(Algorithm::Myers, input), old, new, (0, 0));
    }
    let [old_paired, new_paired] = pairing::paired(input);
    let mut top = (0, 0);
    for bottom in cuts(&old_paired, &new_paired).into_iter().chain(once((old.len(), new.len()))) {
        let diff = known_diff(&old_paired[top.0..bottom.0], &new_paired[top.1..bottom.1]);
        slide(diff, &old[top.0..bottom.0], &new[top.1..bottom.1], top);
        top = bottom;
    }
}

/// The old and the new line at which each part but the last ends.
fn cuts(old_paired: &[bool], new_paired: &[bool]) -> Vec<(usize, usize)> {
    let unpaired = |paired: &[bool]| paired.iter().take_while(|&&is_paired| !is_paired).count();
    let (mut cuts, mut old, mut new, mut hunks) = (Vec::new(), 0, 0, 0);
    while old < old_paired.len() && new < new_paired.len() {
        old += unpaired(&old_paired[old..]);
        new += unpaired(&new_paired[new..]);
        let gap = old_paired[old..].iter().zip(&new_paired[new..]).take_while(|(old, new)| **old && **new).count();
        hunks += 1;
        if hunks * gap >= PART {
            cuts.push((old + gap / 2, new + gap / 2));
            hunks = 0;
        }
        (old, new) = (old + gap, new + gap);
    }
    cuts
}

/// A `Diff` can only be computed. It is given stand-ins that match their partners alone, which leaves nothing to search.
fn known_diff(old_paired: &[bool], new_paired: &[bool]) -> Diff {
    let stand_ins = |paired: &[bool], unpaired: u32| -> Vec<Token> {
        let mut last = 1;
        let stand_in = |&is_paired: &bool| {
            last += u32::from(is_paired);
            Token(if is_paired { last } else { unpaired })
        };
        paired.iter().map(stand_in).collect()
    };
    let mut diff = Diff::default();
    let tokens = old_paired.len() as u32 + 2;
    diff.compute_with(Algorithm::Myers, &stand_ins(old_paired, 0), &stand_ins(new_paired, 1), tokens);
    diff
}

#[cfg(test)]
mod tests {
    use crate::body::Body;
    use crate::diff::lines::between;

    #[test]
    fn every_hunk_of_a_long_diff_is_slid() {
        let function = |number: usize| format!("@test\ndef f{number}():\n    pass\n\n");
        let old: String = (0..6000).filter(|number| number % 5 != 2).map(function).collect();
        let new: String = (0..6000).map(function).collect();
        let edits = between(old.as_bytes(), new.as_bytes(), b"\n");
        let added = edits.iter().map(|edit| str::from_utf8(&edit.bytes).unwrap());
        assert!(added.eq((2..6000).step_by(5).map(function)));
    }

    #[test]
    fn the_parts_of_any_diff_add_up() {
        for seed in 0..40 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (kinds, rarity) = (rng.choice([2, 9, 9999]).unwrap(), rng.choice([2, 30, 900]).unwrap());
            let lines: Vec<String> = (0..4000).map(|_| format!("{}\n", rng.u32(..kinds))).collect();
            let [old, new] =
                [(); 2].map(|()| lines.iter().filter(|_| rng.u32(..rarity) > 0).cloned().collect::<String>());
            let edits = between(old.as_bytes(), new.as_bytes(), b"\n");
            assert!(Body::from(old.into_bytes()).edited(edits).equals(new.as_bytes()), "seed {seed}");
        }
    }
}
