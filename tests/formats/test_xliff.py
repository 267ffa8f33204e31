import pytest

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.formats.memories import read_memory
from keras_deepnmt.formats.pairs import Reason

VERSION_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:t="urn:t">
<file source-language="en-US" target-language="de"><body><group>
<trans-unit t:id="1"><source><g>Hi</g> <x equiv-text="{name}"/></source>
  <target state="final">Hallo<x ctype="lb"/><ph>{name}</ph></target>
  <alt-trans><source>no</source><target>nein</target></alt-trans></trans-unit>
<trans-unit><source>R&D</source></trans-unit>
<trans-unit><source>a</source><alt-trans><target>b</target></alt-trans></trans-unit>
<trans-unit><source>a</source><target state="needs-review-translation">b</target></trans-unit>
</group></body></file>
<file source-language="de" target-language="en"><body>
<trans-unit t:id="2"><source>Hund</source><target>dog</target></trans-unit></body></file>
<file source-language="en" target-language="fr"><body>
<trans-unit><source>dog</source><target>chien</target></trans-unit></body></file></xliff>"""

VERSION_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0"
  srcLang="en" trgLang="de"><file><unit>
<originalData><data id="a">&lt;b></data><data id="b">%d</data></originalData>
<segment><source><ph dataRef="b"/> <pc dataRefStart="a">dogs</pc></source>
  <target><ph dataRef="b"/><ph subType="xlf:lb"/><sc dataRef="a"/>Hunde</target></segment>
<ignorable><source> </source></ignorable>
<segment state="initial"><source>a</source><target>b</target></segment></unit>
<group translate="no"><unit><segment><source>a</source><target>a</target></segment></unit></group>
</file></xliff>"""


def read(tmp_path, content, languages=("en", "de")):
    (tmp_path / "file").write_text(content)
    return [pair.fault or pair[1:3] for pair in read_memory(tmp_path / "file", languages)]


def test_each_unit_of_version_1_gives_a_pair_or_a_reason(tmp_path):
    assert read(tmp_path, VERSION_1) == [
        ("Hi {name}", "Hallo {name}"),
        Reason.BAD_SYNTAX,
        Reason.MISSING_LANGUAGE,
        Reason.NOT_FINAL,
        ("dog", "Hund"),
        Reason.MISSING_LANGUAGE,
    ]


def test_each_segment_of_version_2_gives_a_pair_or_a_reason(tmp_path):
    expected = [("%d dogs", "%d Hunde"), Reason.NOT_FINAL, Reason.MISSING_LANGUAGE]
    assert read(tmp_path, VERSION_2) == expected


def test_a_file_in_other_languages_names_them(tmp_path):
    with pytest.raises(InputError, match=r"no unit in en and ja\. Its languages are de, en"):
        read(tmp_path, VERSION_2, ("en", "ja"))
