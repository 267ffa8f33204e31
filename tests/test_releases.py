"""What each release took and wrote still works. The releases are in `../shared/releases`."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from keras_deepnmt.cli.flags import command_flags
from keras_deepnmt.cli.main import command_options
from support import ROOT, SHARED, needs_shared

pytestmark = [
    needs_shared,
    pytest.mark.parametrize(
        "release",
        sorted(path.parent for path in SHARED.glob("releases/*/program.py")),
        ids=lambda release: release.name,
    ),
]


def assert_matches(found, expected, place="the output"):
    """Text and ids are equal, and other numbers within 1e-3."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), place
        for key in expected:
            assert_matches(found[key], expected[key], f"{place}[{key!r}]")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_matches(*pair, f"{place}[{index}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=1e-3), place
    else:
        assert found == expected, place


def test_every_released_flag_is_still_taken(release):
    for command, flags in json.loads((release / "flags.json").read_text()).items():
        assert set(flags) <= set(command_flags(command_options(command))), command


@pytest.mark.slow
def test_a_released_program_prints_what_it_did(release, tmp_path):
    copy = shutil.copytree(release, tmp_path / "release", copy_function=shutil.copyfile)
    for folder in copy.glob("**/"):
        folder.chmod(0o755)  # The original may be read-only.
    result = subprocess.run(
        [sys.executable, ROOT / "tests/tensorflow_settings.py", "program.py"],
        cwd=copy,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        timeout=900,
    )
    assert result.returncode == 0, result.stderr.decode()
    assert_matches(json.loads(result.stdout), json.loads((release / "expected.json").read_bytes()))
