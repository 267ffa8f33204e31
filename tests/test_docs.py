"""The manual's links resolve, and the flags and Python names that it shows exist."""

import functools
import re
import runpy

import pytest

import keras_deepnmt as nmt
from keras_deepnmt.cli.flags import command_flags
from keras_deepnmt.cli.main import COMMANDS, command_options
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"(?ms)^ *```.*?^ *```")
ABSLS = {"help", "helpfull", "flagfile", "undefok"}
# Of benchmarks, subword-nmt and TensorFlow Serving; and the stand-ins in the page on flags.
NOT_OURS = {"baseline", "clients", "no_abuse", "vocabulary", "a", "b", "name"}
NOT_OURS |= {"check", "rows", "allow_version_labels_for_unavailable_models"}


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", CODE_BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@functools.cache
def flags_of(command):
    names = set(command_flags(command_options(command)))
    return names | {f"no{name}" for name in names} | ABSLS


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub("`.*?`", "", CODE_BLOCK.sub("", page.read_text()))
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_flags_and_python_names_exist(page):
    text = page.read_text().replace("\\\n", " ")
    unknown = [
        f"{command} --{flag}"
        for command, words in re.findall(r"\bdeepnmt ([a-z_]+)( --[^`|#\n]*)", text)
        for flag in re.findall(r" --(\w+)", words)
        if flag not in flags_of(command)
    ]
    known = NOT_OURS.union(*map(flags_of, COMMANDS))
    unknown += [flag for flag in re.findall(r"`--(\w+)[=`]", text) if flag not in known]
    for name in re.findall(r"\bnmt\.(\w+(?:\.\w+)*)", text):
        try:
            functools.reduce(getattr, name.split("."), nmt)
        except AttributeError:
            unknown.append(name)
    assert not unknown


def test_the_python_reference_is_up_to_date(capsys):
    runpy.run_path(str(ROOT / "docs/generate_api.py"))
    assert capsys.readouterr().out == (ROOT / "docs/api.md").read_text(), "Run make docs."


def test_the_reference_has_every_public_name():
    listed = re.findall(r"(?m)^## (\S+)", (ROOT / "docs/api.md").read_text())
    cells = {f"layers.{name}" for name in nmt.layers.__all__}
    assert set(listed) == set(nmt.__all__) - {"layers"} | cells


def test_the_study_plot_has_its_baseline_at_the_tables_size_and_score():
    page = (ROOT / "docs/quality.md").read_text()
    row = re.search(r"\| `shallow` \| ([\d,]+) \| \S+ \| (\S+) ", page)
    figure = runpy.run_path(str(ROOT / "docs/make_pictures.py"))["study_figure"]()
    (label,) = (text for text in figure.axes[0].texts if text.get_text() == "shallow")
    assert tuple(label.xy) == (int(row[1].replace(",", "")), float(row[2]))
