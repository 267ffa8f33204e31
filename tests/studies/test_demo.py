"""The demo, from a wheel that is built from a git URL and installed outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from support import ROOT


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_installed_command_runs_the_demo(tmp_path):
    def run(*command, **options):
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("keras_deepnmt", "flags"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__py*"))
    for file in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Test"]):
        run(*git, *words)
    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", f"git+{source.as_uri()}")
    run(*pip, "install", "--no-deps", f"--target={site}", *tmp_path.glob("*.whl"))
    files = (path for path in source.glob("keras_deepnmt/**/*") if path.is_file())
    assert [path for path in files if not (site / path.relative_to(source)).is_file()] == []
    assert {path.name for path in site.glob("keras_deepnmt/flags/*.flags")} == {
        path.name for path in ROOT.glob("flags/*.flags")
    }

    env = {**os.environ, "PYTHONPATH": str(site)}
    out = run(site / "bin/deepnmt", "demo", "--max_steps=400", env=env)
    assert float(re.match(r"BLEU ([\d.]+) on 500 unseen sentences", out)[1]) >= 90
    assert "synthetic" in out
    assert (tmp_path / "demo-model/export/1/saved_model.pb").is_file()
    model = json.loads((tmp_path / "demo-model/config.json").read_text())["model"]
    assert (model["enc_depth"], model["dec_base_transition_depth"]) == (2, 4)
