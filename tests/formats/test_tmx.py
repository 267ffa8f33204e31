import gzip

import pytest

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.formats import opening
from keras_deepnmt.formats.memories import read_memory
from keras_deepnmt.formats.pairs import Reason

EN_DE = ("en", "de")


def memory(*units, prologue="", attribute="xml:lang", tool="x"):
    body = "\n".join(
        "<tu><note>no</note>"
        + "".join(f'<tuv {attribute}="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items())
        + "</tu>"
        for unit in units
    )
    return (
        f'{prologue}<tmx version="1.4"><header creationtool="{tool}"/><body>\n{body}\n</body></tmx>'
    )


def read(tmp_path, content, languages=EN_DE):
    path = tmp_path / "memory.tmx"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [pair.fault or [pair.source, pair.target] for pair in read_memory(path, languages)]


@pytest.mark.parametrize("attribute", ["xml:lang", "lang"])
def test_a_language_takes_its_regions_in_any_case_and_order(tmp_path, attribute):
    units = [
        {"de-DE": "b", "fr": "x", "EN-GB": "a"},
        {"en-US": "x", "en": "c", "DE": "d"},
        {"en-US": "e", "dev": "x"},
    ]
    expected = [["a", "b"], ["c", "d"], Reason.MISSING_LANGUAGE]
    assert read(tmp_path, memory(*units, attribute=attribute)) == expected


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ('A <bpt i="1">&lt;b></bpt>big<ept i="1">&lt;/b></ept> dog', "A big dog"),
        ("<hi>A <ph>&lt;img alt=<sub>photo<ph/></sub>></ph>dog</hi><!-- no -->.", "A dog."),
        (r'<it pos="begin">{\b</it>R&amp;D<ut>}</ut>', "R&D"),
        ('Copy <ph x="1">{0}</ph> to <ph>%1$s</ph>, <ut>$USER</ut>', "Copy {0} to %1$s, $USER"),
        ("<ph>{}</ph> of <ph>&lt;xliff:g>%d&lt;/xliff:g></ph>", "{} of %d"),
        ('R<ph>&amp;amp;</ph>D<ph type="fnote">1</ph><ph>**</ph><ph/>', "R&D"),
        *((f'a<ph type="{kind}"/>b', "a b") for kind in ("lb", "pb", "cb", "x-tab")),
        *(
            (f"a<ph>{code}</ph>b", "a b")
            for code in ("&lt;br/>", "&lt;w:tab/>", "&amp;nbsp;", "\t", r"\n", r"{\page }", r"\~")
        ),
    ],
)
def test_a_code_gives_its_placeholder_or_space_and_no_formatting(tmp_path, segment, text):
    assert read(tmp_path, memory({"en": segment, "de": "x"})) == [[text, "x"]]


def test_only_omegat_has_tags_in_its_text(tmp_path):
    unit = {"en": "&lt;f0>Press&lt;/f0>&lt;br1/>&lt;F1>&lt;x2/>", "de": "&lt;h1>"}
    assert read(tmp_path, memory(unit, tool="OmegaT")) == [["Press <F1>", ""]]
    assert read(tmp_path, memory(unit))[0][1] == "<h1>"


@pytest.mark.parametrize("bad", ["\x1f", "&#x1F;", "R&D", "&nbsp;", "a < b", "<hi>", "\udce4"])
@pytest.mark.parametrize("block", [50, 4096])
def test_a_malformed_unit_spoils_no_other(tmp_path, monkeypatch, bad, block):
    monkeypatch.setattr(opening, "_BLOCK", block)
    units = ({"en": text, "de": "ä&amp;"} for text in ("a", bad, "b", bad, "c"))
    content = memory(*units).encode(errors="surrogateescape")
    assert read(tmp_path, content) == [
        ["a", "ä&"],
        Reason.BAD_SYNTAX,
        ["b", "ä&"],
        Reason.BAD_SYNTAX,
        ["c", "ä&"],
    ]


@pytest.mark.parametrize("encoding", ["UTF-16", "Shift_JIS"])
def test_a_memory_is_read_in_the_encoding_that_it_declares(tmp_path, encoding):
    prologue = f'<?xml version="1.0" encoding="{encoding}"?>'
    unit = {"en": "dog", "ja": "犬"}
    for bad in ([], [{"en": "&"}]):
        content = gzip.compress(memory(*bad, unit, prologue=prologue).encode(encoding))
        assert read(tmp_path, content, ("en", "ja"))[len(bad) :] == [["dog", "犬"]]


def test_nothing_outside_the_file_is_read(tmp_path):
    (tmp_path / "other.txt").write_text("other")
    (tmp_path / "other.dtd").write_text('<!ENTITY x "other">')
    dtd = f'<!DOCTYPE tmx SYSTEM "{(tmp_path / "other.dtd").as_uri()}">'
    entity = f'<!DOCTYPE tmx [<!ENTITY x SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>'
    assert read(tmp_path, memory({"en": "a", "de": "b"}, prologue=dtd)) == [["a", "b"]]
    for prologue in (dtd, entity):
        unit = {"en": "a&x;", "de": "b"}
        assert read(tmp_path, memory(unit, prologue=prologue)) == [Reason.BAD_SYNTAX]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (memory({"en": "a", "de": "b"})[:-9], "not well-formed.* line 3"),
        (memory({"en-US": "a", "fr": "b"}), "no unit in en and de. Its languages are en-US, fr"),
        (memory(), "It is empty"),
    ],
    ids=range(3),
)
def test_a_memory_that_cannot_be_used_says_why(tmp_path, content, named):
    with pytest.raises(InputError, match=named):
        read(tmp_path, content)
