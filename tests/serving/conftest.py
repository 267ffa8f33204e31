import pytest

from keras_deepnmt.cli.main import run
from keras_deepnmt.translator import Translator


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    """Version 1 of an export of the trained model. Tests must not change it."""
    folder = tmp_path_factory.mktemp("exports") / "déjà vu"
    assert run(["export", f"--model={trained}", f"--export_dir={folder}", "--beam_size=4"]) == 0
    return folder / "1"


@pytest.fixture(scope="session")
def expected(trained, corpus):
    """Some lines, each with its translation by the model folder."""
    lines = [*corpus.lines, "Ünseen 日本 🐕"]
    return dict(zip(lines, Translator.load(trained).translate(lines, beam_size=4), strict=True))
