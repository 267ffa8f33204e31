"""Real processes, real signals. Every run here must end with the weights of an unbroken one."""

import json
import os
import re
import resource
import signal
import subprocess
import sys

import pytest

import keras_deepnmt
from keras_deepnmt.storage.folder import checkpoints
from support import (
    COMMAND,
    TINY,
    as_words,
    assert_same_arrays,
    free_port,
    read_checkpoint,
    run_process,
    wait_for,
)

pytestmark = pytest.mark.slow

# 100 pairs in batches of 15: no batch splits evenly, and each epoch has one of only 10.
OPTIONS = {**TINY, "batch_size": 15, "max_steps": 60, "checkpoint_steps": 5, "clip_norm": 0.1}
OPTIONS |= {"learning_rate": 0.003, "schedule": "linear", "warmup_steps": 5}


@pytest.fixture(scope="module")
def unbroken(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    keras_deepnmt.train(folder, **OPTIONS, **corpus.train)
    return read_checkpoint(checkpoints(folder)[0])[0]


@pytest.fixture
def words(corpus, tmp_path):
    return ["train", *as_words({**OPTIONS, **corpus.train, "model_dir": tmp_path})]


def saved_step(folder):
    return max((int(path.stem[5:]) for path in checkpoints(folder)), default=0)


def assert_unbroken(folder, unbroken):
    assert_same_arrays(read_checkpoint(checkpoints(folder)[0])[0], unbroken, atol=1e-4)


def test_a_run_survives_a_kill_a_rival_a_closed_log_and_a_hang_up(
    words, tmp_path, spawn, deepnmt, unbroken
):
    process = spawn([*COMMAND, *words], stderr=subprocess.PIPE)
    wait_for(lambda: saved_step(tmp_path), process)
    process.send_signal(signal.SIGSTOP)
    assert "another process is training" in deepnmt(*words, status=1).err
    process.kill()
    first_lines = process.communicate()[1].splitlines()[:3]
    assert " characters on " in first_lines[0]  # No noise from TensorFlow comes before these.
    assert first_lines[1].endswith("100 pairs.")
    assert " Training " in first_lines[2]

    before = saved_step(tmp_path)
    process = spawn(
        [*COMMAND, "train", f"--model_dir={tmp_path}"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # Undoes any `nohup`.
    )
    process.stderr.close()  # As `| head` does.
    wait_for(lambda: saved_step(tmp_path) > before, process)
    process.send_signal(signal.SIGHUP)
    assert process.wait(100) == 128 + signal.SIGHUP

    assert "reached --max_steps=60" in deepnmt(*words).err
    assert_unbroken(tmp_path, unbroken)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_saves_the_update_that_is_under_way(words, tmp_path, scripted, deepnmt, number):
    before = signal.signal(number, lambda *_: None)  # The tests may run under `nohup`.
    scripted.during[3] = lambda: signal.raise_signal(number)
    try:
        err = deepnmt(*words, status=128 + number).err
    finally:
        signal.signal(number, before)
    assert f"Saved a checkpoint and stopped on {number.name}" in err
    assert saved_step(tmp_path) == 3


def test_a_full_disk_spares_the_earlier_checkpoints(words, tmp_path, scripted, deepnmt):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    scripted.during[12] = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        err = deepnmt(*words, "--keep_checkpoints=2", status=1).err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert re.search(r"error: .*step-00000015\.npz: File too large\.\n$", err)
    kept = sorted((tmp_path / "checkpoints").iterdir())
    assert [read_checkpoint(path)[1]["step"] for path in kept] == [5, 10]


def test_local_replicas_with_kerass_adam_make_the_updates_of_one_device_with_ours(
    words, tmp_path, unbroken
):
    program = """
from keras_deepnmt.cli import main
from keras_deepnmt.cli import runtime
runtime.start_tensorflow()
import tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
main.main()
"""
    command = [sys.executable, "-c", program, *words, "--accumulation_steps=2"]
    command.append("--optimizer=Adam(epsilon=1e-8)")
    result = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert "on 2 CPU replicas" in result.stderr
    assert result.returncode == 0, result.stderr
    found = read_checkpoint(checkpoints(tmp_path)[0])[0]
    weights = [name for name in unbroken if not name.startswith("adam")]
    assert_same_arrays(*({n: each[n] for n in weights} for each in (found, unbroken)), atol=1e-4)
    # Adam's steps would not show a gradient that is summed twice, but its moments do.
    ours = sum(abs(array).sum() for name, array in unbroken.items() if name not in weights)
    theirs = sum(abs(x).sum() for name, x in found.items() if name not in weights and x.ndim)
    assert theirs == pytest.approx(ours, rel=1e-3)


def test_two_workers_resume_after_one_is_killed(words, corpus, tmp_path, spawn, unbroken):
    def start(*more):
        cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
        tasks = [{"cluster": cluster, "task": {"type": "worker", "index": n}} for n in range(2)]
        return [
            spawn(
                [*COMMAND, *words, *more],
                env={**os.environ, "TF_CONFIG": json.dumps(task)},
                stderr=subprocess.PIPE,
            )
            for task in tasks
        ]

    chief, other = start()
    wait_for(lambda: saved_step(tmp_path), chief, other)
    other.kill()
    chief.communicate(timeout=200)
    assert chief.returncode != 0
    assert saved_step(tmp_path) < 60

    workers = start(*as_words(corpus.files), "--valid_steps=30")
    logs = [worker.communicate(timeout=300)[1] for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0], logs
    assert all("Finished at step 60" in log for log in logs)
    assert ["validation BLEU" in log for log in logs] == [True, False]
    assert_unbroken(tmp_path, unbroken)


def test_xla_compiles_once_per_bucket_and_the_profiler_writes_a_trace(words, tmp_path):
    dump = tmp_path / "dump"
    flags = f"--xla_dump_to={dump} --xla_backend_optimization_level=0"
    # With this limit the buckets are 8, 12 and 16 positions long.
    more = ["--jit_compile", "--max_train_length=15", "--max_steps=20", "--profile_steps=18,19"]
    result = run_process(*words, *more, env={**os.environ, "XLA_FLAGS": flags})
    assert result.returncode == 0, result.stderr
    assert 1 <= len(list(dump.glob("*_step_*before_optimizations.txt"))) <= 3
    assert list(tmp_path.glob("tensorboard/plugins/profile/*/*.xplane.pb"))
