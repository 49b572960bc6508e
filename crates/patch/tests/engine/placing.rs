use handwright_patch::{Mode, Note, RepairKind};

use crate::{applied, place};

pub const SHOP: &str = "\
class Shop:
    def total(self, items):
        # coût of everything in the basket
        net = sum(item.price for item in items)

        log(\"the total was worked out\")
        return net

    def count(self, items):
        return len(items)

class Stall:
    def count(self, items):
        return len(items)
";

#[test]
fn the_four_passes_in_order() {
    assert_eq!(applied("a \n a\na\n", "-a\n+x\n"), "a \n a\nx\n");
    assert_eq!(applied(" a\na\u{a0}\n", "-a\n+x\n"), " a\nx\n");
    assert_eq!(applied("“a”—b\nc\n", " \"a\"-b\n-c\n+x\n"), "“a”—b\nx\n");
    assert!(place("a  b\n", "-a b\n", Mode::Repair).is_err());
}

#[test]
fn insertions_and_ends() {
    assert_eq!(applied("[a]\n[b]\n", "@@ [a]\n+x\n\n@@ [b]\n+y\n"), "[a]\nx\n[b]\ny\n");
    assert_eq!(applied("a\n\nb\n", "+x\n\n"), "a\n\nb\nx\n");
    assert_eq!(applied("a\nb\na\n", "-a\n+x\n*** End of File\n"), "a\nb\nx\n");
    assert_eq!(applied("a\nb\n", " a\n-b\n+x\n \n"), "a\nx\n");
}

#[test]
fn repeated_context_takes_the_first_match_and_says_so() {
    let placed = place("top\nx\nx\n", "@@\n top\n@@\n-x\n+y\n", Mode::Repair).unwrap();
    assert_eq!(placed.notes, [Note { chunk: 2, line: 2, also: 3 }]);
    // The other chunk, or the result, leaves no doubt.
    assert_eq!(applied("x\nmid\nx\n", "-x\n+y\n@@\n-mid\n"), "y\nx\n");
    assert_eq!(applied("x\nx\n", "-x\n+y\n@@\n-x\n+z\n"), "y\nz\n");
    assert_eq!(applied("x\nx\n", "-x\n"), "x\n");
    assert_eq!(applied("x\nm\nx\n", "@@ -3 +3 @@\n-x\n+y\n"), "x\nm\ny\n");
}

#[test]
fn repairs_land_as_meant_and_are_named() {
    let (net, log) = ("        net = sum(item.price for item in items)", "        log(\"the total was worked out\")");
    let change = "-        return net\n+        return 0\n";
    for (diff, kind) in [
        (format!("@@\n class Stall:\n@@\n {log}\n{change}"), RepairKind::OutOfOrder),
        (format!("@@\n {log}\n@@\n {log}\n{change}"), RepairKind::Overlap),
        (format!("@@ def sum_up():\n{change}"), RepairKind::Anchor),
        (format!("@@\n nowhere\n@@\n{change}"), RepairKind::UnplacedContext),
        (format!(" stale\n {log}\n{change}"), RepairKind::Context),
        (format!(" {net}\n {log}\n{change}"), RepairKind::Context),
        (format!(" class Shop:\n {log}\n{change}"), RepairKind::Context),
        (format!(" {}\n{change}", log.replace('"', "\\\"")), RepairKind::Context),
        (format!(" {}\n{change}", &log[..32]), RepairKind::Context),
        (format!(" {}\n-    return net\n+    return 0\n", &log[4..]), RepairKind::Indentation),
    ] {
        assert_eq!(applied(SHOP, &diff), SHOP.replace("return net", "return 0"), "{diff}");
        let repairs = place(SHOP, &diff, Mode::Repair).unwrap().repairs;
        assert_eq!(repairs.iter().map(|repair| repair.kind).collect::<Vec<_>>(), [kind], "{diff}");
        assert_eq!(place(SHOP, &diff, Mode::Strict).is_ok(), kind == RepairKind::Indentation, "{diff}");
    }
    // With no context of its own, a chunk is not taken above the line that points the way to it.
    assert!(place(SHOP, &format!("@@\n class Stall:\n@@\n{change}"), Mode::Repair).is_err());
}

#[test]
fn garbled_context_places_an_insertion() {
    let diff = "         # coÃ»t of everything in the basket\n+        check()\n";
    assert_eq!(applied(SHOP, diff), SHOP.replace("basket\n", "basket\n        check()\n"));
}

#[test]
fn a_line_serves_as_its_own_marker_if_it_is_added_back() {
    assert_eq!(applied("<!--\nold\n-->\n", "-old\n-->\n+new\n+-->\n"), "<!--\nnew\n-->\n");
    assert!(place("- milk\n- eggs\n", "- milk\n+ tea\n", Mode::Repair).is_err());
}

#[test]
fn anchors_narrow_in_turn_and_may_be_partial() {
    let last = format!("{}0\n", SHOP.strip_suffix("len(items)\n").unwrap());
    let change = "-        return len(items)\n+        return 0\n";
    assert_eq!(applied(SHOP, &format!("@@ class Stall:\n@@ def count(self, items):\n{change}")), last);
    assert_eq!(applied(SHOP, &format!("@@ class Stall\n{change}")), last);
    // Stall has no such method, and the one in Shop is not meant.
    let wrong_class = "@@ class Shop:\n@@ def fee():\n-        pass\n";
    assert!(
        place("class Shop:\n    a = 1\nclass B:\n    def fee():\n        pass\n", wrong_class, Mode::Repair).is_err()
    );
}

#[test]
fn an_anchor_with_a_carriage_return_is_not_two_lines() {
    assert!(crate::place("aaa\rb\nc\n", "@@ aaa\rb\n+new\n", Mode::Repair).is_err());
}

#[test]
fn looking_for_other_places_leaves_enough_work_to_repair_a_later_chunk() {
    let blocks: String = (0..20).map(|number| format!("head{number}\n{}\n", "x\n".repeat(300))).collect();
    let chunks: String = (0..20).map(|number| format!("@@ head{number}\n{}-\n+z\n", " x\n".repeat(150))).collect();
    let source = blocks + "def last(a):\n    return 1\ndef other(a):\n    return 1\n";
    let result = applied(&source, &(chunks + "@@ def last\n-    return 1\n+    return 2\n"));
    assert!(result.ends_with("def last(a):\n    return 2\ndef other(a):\n    return 1\n"));
}
