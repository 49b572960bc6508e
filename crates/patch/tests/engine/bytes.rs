use encoding_rs::{GBK, SHIFT_JIS};
use handwright_patch::{EncodingFault, Mode, Refusal, create, update};

use crate::{applied, chunks};

fn edit(source: &[u8], diff: &str, label: Option<&str>) -> Result<Vec<u8>, EncodingFault> {
    match update(source, &chunks(diff, Mode::Repair), Mode::Repair, &|| label.map(str::to_owned)) {
        Ok(placed) => Ok(placed.splice.apply(source)),
        Err(Refusal::Encoding { fault }) => Err(fault),
        Err(refusal) => panic!("{refusal}"),
    }
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn line_endings_and_the_last_line() {
    for (source, diff, expected) in [
        ("a\r\nb\r\n", "-a\n+x\n+y\n", "x\r\ny\r\nb\r\n"),
        ("a\rb\r", " a\n+x\n", "a\rx\rb\r"),
        ("a\nb\r\nc\r\nd\r\ne\n", "-c\n+x\n", "a\nb\r\nx\r\nd\r\ne\n"),
        ("a\n1%\r2%\nb\n", " 1%\r2%\n-b\n+x\n", "a\n1%\r2%\nx\n"),
        ("a\nb", "-a\n+x\n b\n", "x\nb"),
        ("a\nb", "-b\n+x\n", "a\nx\n"),
        ("a\nb", "-b\n", "a\n"),
        ("a\r\nb", "+x\n", "a\r\nb\r\nx\r\n"),
        ("a\nb\n", "-b\n+x\n\\ No newline at end of file\n", "a\nx"),
        ("a\n", "-a\n", ""),
        ("", "+x\n", "x\n"),
        ("\u{feff}a\n", "+x\n a\n", "\u{feff}x\na\n"),
        ("\u{feff}a\n", "-\u{feff}a\n+\u{feff}x\n", "\u{feff}x\n"),
    ] {
        assert_eq!(applied(source, diff), expected, "{diff}");
    }
}

#[test]
fn utf16_keeps_its_order_and_its_lone_surrogates() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let file = |text| [utf16("\u{feff}上", order), order(0xd800).into(), utf16(text, order)].concat();
        assert_eq!(edit(&file("\r\n不\r\nz"), "-不\n+👋\n z\n+w\n", None), Ok(file("\r\n👋\r\nz\r\nw\r\n")));
    }
    let unmarked = utf16("one\n", u16::to_le_bytes);
    assert_eq!(edit(&unmarked, "+two\n", None), Err(EncodingFault::UnmarkedUtf16));
    assert_eq!(edit(&unmarked, "+two\n", Some("utf-16le")), Ok(utf16("one\ntwo\n", u16::to_le_bytes)));
}

#[test]
fn declared_encodings_are_matched_and_written() {
    for (label, encoding) in [("GBK", GBK), ("CP932", SHIFT_JIS)] {
        let file = |text| [&encoding.encode(text).0[..], b"\xff\n"].concat();
        assert_eq!(edit(&file("表示\nx\n"), "-表示\n+日本\n", Some(label)), Ok(file("日本\nx\n")));
    }
    assert_eq!(edit(b"a\n", "+é\n", Some("latin1")), Ok(b"a\n\xe9\n".into()));
    assert_eq!(edit(b"a\n", "+€\n", Some("windows-1252")), Ok(b"a\n\x80\n".into()));
}

#[test]
fn no_character_is_replaced_and_no_encodings_are_mixed() {
    for (label, character) in [("latin1", '€'), ("GBK", '🎉'), ("Shift_JIS", '¥')] {
        let fault = edit(b"a\n", &format!("+{character}\n"), Some(label));
        assert!(matches!(fault, Err(EncodingFault::Unencodable { character: c, .. }) if c == character), "{label}");
    }
    assert_eq!(edit(b"a\n\xe9\n", "+é\n", None), Err(EncodingFault::Undeclared { line: 2 }));
    assert!(matches!(edit(b"\xe9\n", "+é\n", Some("utf-8")), Err(EncodingFault::Contradicted { .. })));
    assert!(matches!(edit("é\n".as_bytes(), "+è\n", Some("latin1")), Err(EncodingFault::Contradicted { .. })));
    assert!(matches!(edit(b"a\n", "+é\n", Some("ebcdic")), Err(EncodingFault::Unsupported { .. })));
}

#[test]
fn a_stray_byte_is_not_the_replacement_character_that_it_is_shown_as() {
    let source = b"\xef\xbb\xbfa long line of context\ncaf\xe9 au lait\nold\n";
    let overwriting = chunks(" a long line of context\n-caf\u{fffd} au lait\n+caf\u{fffd} noir\n", Mode::Repair);
    let refusal = update(source, &overwriting, Mode::Repair, &|| None).unwrap_err().to_string();
    assert!(refusal.contains("stands for a byte that is not UTF-8"), "{refusal}");
    let beside = edit(source, " a long line of context\n caf\u{fffd} au lait\n-old\n+new\n", None);
    assert_eq!(beside, Ok([&source[..source.len() - 4], b"new\n"].concat()));
}

#[test]
fn ascii_chunks_apply_to_any_bytes_without_asking_for_the_encoding() {
    let source = b"\xd6\xd0\na\n";
    let placed = update(source, &chunks("-a\n+b\n", Mode::Repair), Mode::Repair, &|| panic!("asked")).unwrap();
    assert_eq!(placed.splice.apply(source), b"\xd6\xd0\nb\n");
    assert_eq!((placed.splice.edits().len(), placed.lines_added, placed.lines_removed), (1, 1, 1));
}

#[test]
fn an_added_file_follows_the_declaration_or_the_utf16_that_it_replaces() {
    let bytes = |label: Option<&str>, old| create("é\n", &|| label.map(str::to_owned), old).unwrap().into_owned();
    assert_eq!(bytes(None, Some(b"\xef\xbb\xbfold\r\n")), "é\n".as_bytes());
    assert_eq!(bytes(Some("latin1"), None), b"\xe9\n");
    assert_eq!(bytes(Some("utf-8-bom"), None), "\u{feff}é\n".as_bytes());
    assert_eq!(bytes(None, Some(b"\xfe\xff\0a")), b"\xfe\xff\0\xe9\0\n");
}
