//! Myers' search for the shortest diff, which unlike the library's can give up.

use imara_diff::Token;

/// The search keeps a table of about twice this squared, in bytes.
const MOST_EDITS: usize = 1000;
/// For each line of the two texts.
const STEPS_PER_LINE: usize = 200;

/// Gives `pair` each old and new line that stay. If they are too costly to find, it gives none and returns false.
pub(super) fn search(old: &[Token], new: &[Token], mut pair: impl FnMut(usize, usize)) -> bool {
    let Some((rows, mut added)) = reaches(old, new) else { return false };
    for edits in (0..rows.len()).rev() {
        let (start, added_before) = rows[..edits].last().map_or((0, 0), |above| one_edit_on(above, added));
        (start..rows[edits][added] as usize).for_each(|line| pair(line, line + 2 * added - edits));
        added = added_before;
    }
    true
}

/// By the number of edits, and then by how many of them add a line, the furthest old line that they reach. With it
/// comes the place in the last row at which both texts end.
fn reaches(old: &[Token], new: &[Token]) -> Option<(Vec<Vec<u32>>, usize)> {
    let mut steps = STEPS_PER_LINE * (old.len() + new.len() + 1);
    let mut rows: Vec<Vec<u32>> = Vec::new();
    for edits in 0..=MOST_EDITS {
        let mut row = Vec::with_capacity(edits + 1);
        for added in 0..=edits {
            let old_at = rows.last().map_or(0, |above| one_edit_on(above, added).0);
            let new_at = old_at + 2 * added - edits;
            let rests = old.get(old_at..).zip(new.get(new_at..));
            let same = rests.map_or(0, |(old, new)| old.iter().zip(new).take_while(|(old, new)| old == new).count());
            row.push((old_at + same) as u32);
            if (old_at + same, new_at + same) == (old.len(), new.len()) {
                rows.push(row);
                return Some((rows, added));
            }
            steps = steps.checked_sub(same + 1)?;
        }
        rows.push(row);
    }
    None
}

/// The old line that is reached by adding or removing one line, whichever gets further, and the place in `above` from
/// which that starts.
fn one_edit_on(above: &[u32], added: usize) -> (usize, usize) {
    let by_removing = above.get(added).map(|&line| (line as usize + 1, added));
    let by_adding = added.checked_sub(1).map(|fewer| (above[fewer] as usize, fewer));
    match (by_removing, by_adding) {
        (Some(removing), Some(adding)) if removing.0 > adding.0 => removing,
        _ => by_adding.or(by_removing).unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn longest_common(old: &[Token], new: &[Token]) -> usize {
        let mut row = vec![0; new.len() + 1];
        for line in old {
            let above = row.clone();
            for at in 0..new.len() {
                row[at + 1] = if *line == new[at] { above[at] + 1 } else { row[at].max(above[at + 1]) };
            }
        }
        row[new.len()]
    }

    #[test]
    fn as_many_lines_stay_as_can() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let [old, new]: [Vec<_>; 2] = [(); 2].map(|()| (0..rng.u8(..16)).map(|_| Token(rng.u32(..4))).collect());
            let mut pairs = Vec::new();
            assert!(search(&old, &new, |old, new| pairs.push((old, new))));
            pairs.sort_unstable();
            assert!(pairs.is_sorted_by(|one, next| one.0 < next.0 && one.1 < next.1));
            assert!(pairs.iter().all(|pair| old[pair.0] == new[pair.1]));
            assert_eq!(pairs.len(), longest_common(&old, &new));
        }
    }
}
