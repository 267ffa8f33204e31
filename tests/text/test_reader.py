import codecs
import gzip
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.text import reader
from keras_deepnmt.text.parallel import ParallelText
from keras_deepnmt.text.reader import read_json, read_lines
from support import write_lines

CHARACTERS = st.sampled_from("ab é\t\f\v\x1c\x85\u2028\u2029|@<>ü中😀")
LINES = st.lists(st.text(CHARACTERS, max_size=8), max_size=6)
ENCODINGS = {
    "utf-8": b"",
    "utf-8-sig": b"",
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-32": b"",
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("reader") / "file"


@given(
    LINES,
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(list(ENCODINGS)),
    st.sampled_from(["NFC", "NFD"]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([1, 3, 4096]),
)
def test_ordinary_variants_give_the_clean_lines(
    path, lines, ending, encoding, form, final, zipped, block
):
    text = "".join(line + ending for line in lines)
    if not final and lines and lines[-1]:
        text = text.removesuffix(ending)
    content = ENCODINGS[encoding] + unicodedata.normalize(form, text).encode(encoding)
    path.write_bytes(gzip.compress(content) if zipped else content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "_BLOCK", block)
        assert list(read_lines(path)) == lines


@given(
    st.lists(st.binary(max_size=12).map(lambda b: b"x" + b.replace(b"\n", b"").replace(b"\0", b"")))
)
def test_any_bytes_give_one_line_per_line_feed(path, lines):
    path.write_bytes(b"".join(line + b"\n" for line in lines))
    assert len(list(read_lines(path, on_bad_bytes="replace"))) == len(lines)


def test_a_stray_carriage_return_ends_no_line(path):
    path.write_bytes(b"a\rb\nc\r\n")
    assert list(read_lines(path)) == ["a\rb", "c"]


def test_utf16_is_recognised_without_a_mark(path):
    path.write_bytes("Grüße\r\naus Köln\r\n".encode("utf-16-le"))
    assert list(read_lines(path)) == ["Grüße", "aus Köln"]


def test_bad_bytes_are_named_replaced_or_decoded_on_request(path, caplog):
    path.write_bytes("fine\nGrüße\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"file, line 2: .*--encoding"):
        list(read_lines(path))
    assert list(read_lines(path, "cp1252")) == ["fine", "Grüße"]
    assert list(read_lines(path, on_bad_bytes="warn")) == ["fine", "Gr\ufffd\ufffde"]
    assert "line 2" in caplog.text
    for encoding in ("klingon", "base64"):
        with pytest.raises(InputError, match=f"--encoding={encoding}"):
            list(read_lines(path, encoding))


def test_a_huge_line_is_bounded_and_its_neighbours_unharmed(path):
    write_lines(path, ["a", "x" * 5_000_000, "b"])
    assert [len(line) for line in read_lines(path)] == [1, reader.LONGEST_LINE, 1]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (gzip.compress(b"[1]" * 99)[:-9], "damaged gzip"),
        (b'{"a":\n 1,,}', "line 2"),
        (b"[" * 900_000, "too deep"),
        (gzip.compress(b" " * 2_000_000), "too large"),
    ],
    ids=range(4),
)
def test_damaged_or_oversized_json_is_named(path, content, named):
    path.write_bytes(content)
    with pytest.raises(InputError, match=named):
        read_json(path, 1_000_000)


def test_parallel_files_may_differ_by_trailing_blank_lines_only(tmp_path):
    source = write_lines(tmp_path / "a", ["1", "", "3"])
    expected = [("1", "x"), ("", "y"), ("3", "z")]
    assert list(ParallelText(source, write_lines(tmp_path / "b", [*"xyz", "", " "]))) == expected
    with pytest.raises(InputError, match=r"a has 3 lines and .*b has 5"):
        list(ParallelText(source, write_lines(tmp_path / "b", [*"xyz", "", "w"])))


def test_a_tab_separated_line_needs_exactly_two_columns(path):
    write_lines(path, ['a "b\tc', "", "d\te\t"])
    assert list(ParallelText(path)) == [('a "b', "c"), ("", ""), ("d", "e")]
    for bad in ("a b", "a\tb\tc"):
        with pytest.raises(InputError, match="line 2"):
            list(ParallelText(write_lines(path, ["a\tb", bad])))
