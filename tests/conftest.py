import fcntl
import itertools
import logging
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

# Once it is imported, a command leaves its settings alone. So oneDNN and the threads are as in a
# user's program.
import tensorflow as tf
from hypothesis import HealthCheck, settings

import keras_deepnmt
from keras_deepnmt.cli.main import run
from keras_deepnmt.studies import grammar
from support import TINY, write_lines
from tensorflow_settings import grappler, use_grappler

os.environ.pop("TF_CPP_MIN_LOG_LEVEL", None)  # TensorFlow sets it, and a command would obey.
# Optimising machine code takes far longer than the few steps that a test runs with it.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"trained", "spawn"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)
    # Files with slow tests go first, so that no worker is left to finish a long one alone.
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


def pytest_runtest_setup(item):
    use_grappler(bool(item.get_closest_marker("grappler")))


@pytest.fixture(autouse=True)
def loggers_stay_as_they_were():
    """A level that outlives a command would hide warnings from whichever test runs next."""
    yield
    ours = (name for name in logging.root.manager.loggerDict if name.startswith("keras_deepnmt"))
    assert not [name for name in list(ours) if logging.getLogger(name).level]


@pytest.fixture
def eager():
    """Runs graph functions op by op, which for a tiny model used once is quicker than tracing."""
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


@pytest.fixture
def deepnmt(capsys):
    """Runs a command line in this process, and checks its exit status.

    Grappler is off meanwhile, as in the command: it takes seconds for each graph.
    """

    def call(*words, status=0):
        capsys.readouterr()
        with grappler(False):
            code = run([str(word) for word in words])
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err, lines=out.split("\n")[:-1])

    return call


@pytest.fixture
def spawn():
    """Starts processes, none of which outlives the test."""
    started = []

    def start(command, **options):
        started.append(subprocess.Popen([str(word) for word in command], text=True, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Returns the folder `name`, which `make` fills in the first worker that asks for it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder(name, make):
        with open(base / f"{name}.made", "a") as made:
            fcntl.flock(made, fcntl.LOCK_EX)
            if not os.path.getsize(made.name):
                shutil.rmtree(base / name, ignore_errors=True)  # What a failed attempt left.
                (base / name).mkdir()
                make(base / name)
                made.write("yes")
        return base / name

    return folder


@pytest.fixture(scope="session")
def corpus(made_once):
    """Short synthetic pairs, under a path with a space and an accent."""
    short = (s for s in grammar.sentences(seed=3) if len(s.english) < 32)
    pairs = list(itertools.islice(short, 110))
    texts = {
        f"{split}.{side}": [pair[n] for pair in part]
        for split, part in (("train", pairs[:100]), ("valid", pairs[100:]))
        for n, side in enumerate(("source", "target"))
    }
    folder = made_once("café data", lambda new: [write_lines(new / n, x) for n, x in texts.items()])
    files = {name.replace(".", "_"): folder / name for name in texts}
    train = {name: path for name, path in files.items() if name.startswith("train")}
    return SimpleNamespace(files=files, train=train, lines=[pair.english for pair in pairs[100:]])


@pytest.fixture(scope="session")
def trained(corpus, made_once):
    """A model folder after a short run with validation. Tests must not change it."""
    options = {"max_steps": 120, "valid_steps": 60, "checkpoint_steps": 40, "learning_rate": 0.02}
    options = TINY | corpus.files | options
    with grappler(True):
        return made_once("modèle 1", lambda folder: keras_deepnmt.train(folder, **options))


@pytest.fixture(scope="session")
def exported(trained, made_once):
    """Version 1 of an export of the trained model. Tests must not change it."""

    def export(folder):
        assert run(["export", f"--model={trained}", f"--export_dir={folder}", "--beam_size=4"]) == 0

    return made_once("déjà vu", export) / "1"


@pytest.fixture(scope="session")
def lite(trained, made_once):
    """Version 1 of a LiteRT export of the trained model. Tests must not change it."""

    def export(folder):
        flags = "--format=litert --beam_size=4 --source_lang=en --target_lang=de --license=MIT"
        assert run(["export", f"--model={trained}", f"--export_dir={folder}", *flags.split()]) == 0

    return made_once("déjà lite", export) / "1"


@pytest.fixture(scope="session")
def expected(trained, corpus):
    """Some lines, each with its translation by the model folder."""
    lines, translator = [*corpus.lines, "Ünseen 日本 🐕"], keras_deepnmt.Translator.load(trained)
    with grappler(True):
        return dict(zip(lines, translator.translate(lines, beam_size=4), strict=True))
