import random
import sys

import agents
import pytest

from handwright import apply_diff


@pytest.mark.parametrize("seed", range(50))
def test_agrees_with_the_sdk_on_sound_diffs(seed):
    chance = random.Random(seed)
    lines = [f"{' ' * chance.randrange(4)}{chance.choice(['a', 'é', '語', '🌍'])} {n}" for n in range(60)]
    diff = []
    for at in range(chance.randrange(1, 9), 55, 9):
        diff += ["@@", f" {lines[at - 1]}", f"-{lines[at]}", *[f"+new ü {at}"] * chance.randrange(3)]
    ending = chance.choice(["\n", "\r\n"])
    text = ending.join(lines) + chance.choice(["", ending])
    assert apply_diff(text, "\n".join(diff)) == agents.apply_diff(text, "\n".join(diff))


@pytest.mark.parametrize("word", ["a", "é", "語", "🌍"])
def test_a_long_text_that_widens_and_narrows(word):
    text = "".join(f"line {n}\n" for n in range(50_000))
    widened = apply_diff(text, f"@@\n-line 30000\n+{word}")
    assert widened == text.replace("line 30000", word)
    assert apply_diff(widened, f"@@\n-{word}\n+line 30000") == text
    assert apply_diff(text, "") == text


@pytest.mark.parametrize("seed", range(10))
def test_a_long_text_with_sparse_and_dense_parts(seed):
    chance = random.Random(seed)
    parts = [(chance.choice("aé語🌍"), chance.choice([1, 40])) for _ in range(8)]
    words = [letter * (width if width > 1 or n % 9 == 0 else 0) for letter, width in parts for n in range(700)]
    lines = [f"line {n} {word}" for n, word in enumerate(words)]
    diff = "".join(f"@@\n-{lines[n]}\n+new {n}\n" for n in range(chance.randrange(300), len(lines), 300))
    text = "\n".join(lines) + "\n"
    assert apply_diff(text, diff) == agents.apply_diff(text, diff)


@pytest.mark.parametrize("seed", range(20))
def test_the_result_is_stored_as_python_would_store_it(seed):
    chance = random.Random(seed)
    letters = "\x7f\x80\xff\u0100\uffff\U00010000"
    for _ in range(100):
        lines = [f"{chance.choice(letters)}{n}\n" for n in range(chance.randrange(1, 4))]
        at, added = chance.randrange(len(lines)), chance.choice([[], ["\n"], [f"{chance.choice(letters)}\n"]])
        result = apply_diff("".join(lines), "+".join([f"@@\n-{lines[at]}", *added]))
        expected = "".join([*lines[:at], *added, *lines[at + 1 :]])
        assert (result, result.isascii(), hash(result)) == (expected, expected.isascii(), hash(expected))
        assert len(result) < 2 or sys.getsizeof(result) == sys.getsizeof(expected)


@pytest.mark.parametrize("letter", ["é", "語", "🌍"])
def test_millions_of_wide_characters(letter):
    half = f"{letter * 99}\n" * 15_000
    assert apply_diff(f"{half}old\n{half}", "@@\n-old\n+new") == f"{half}new\n{half}"
    with pytest.raises(UnicodeEncodeError, match=f"position {2 * len(half)}"):
        apply_diff(f"{half}{half}\ud800", "@@\n-old\n+new")


def test_a_subclass_is_read_as_the_string_that_it_is():
    class Odd(str):
        def __len__(self):
            return 1

        def isascii(self):
            return True

    assert apply_diff(Odd("語\nold\nend\n"), "@@\n-old\n+new") == "語\nnew\nend\n"


def test_creates_as_the_sdk_does():
    assert apply_diff(input="", diff="+a\n+b\n", mode="create") == agents.apply_diff("", "+a\n+b\n", "create") == "a\nb"


@pytest.mark.parametrize(
    ("text", "diff", "ours", "theirs"),
    [
        ("a\n", "@@\n+b", "a\nb\n", "b\na\n"),
        ("  a\n  b\n", "@@\n a\n-b\n+c", "  a\n  c\n", "  a\nc\n"),
        ("“a”\n", '@@\n-"a"\n+b', "b\n", ValueError),
        ("\ufeffa\n", "@@\n-a\n+b", "\ufeffb\n", ValueError),
        ("a\nb\nc\n", "@@\n-c\n+C\n@@\n-a\n+A", "A\nb\nC\n", ValueError),
        ("a\nx\na\n", "@@ missing\n-a\n+b", ValueError, "b\nx\na\n"),
        ("a\nx\na\n", "@@\n-a\n+b", ValueError, "b\nx\na\n"),
        ("a\nb", "@@\n a\n-b\n+c", "a\nc\n", "a\nc"),
    ],
)
def test_the_documented_differences(text, diff, ours, theirs):
    def outcome(apply):
        try:
            return apply(text, diff)
        except ValueError:
            return ValueError

    assert (outcome(apply_diff), outcome(agents.apply_diff)) == (ours, theirs)


def test_bad_input():
    with pytest.raises(ValueError, match="mode must be"):
        apply_diff("a", "", "update")
    with pytest.raises(UnicodeEncodeError, match="surrogates"):
        apply_diff("a\n\ud800", "-a\n+b")
