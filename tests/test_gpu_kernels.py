"""The training step and the search stay on a GPU, by TensorFlow's registry. It needs no device."""

import collections
import ctypes.util
import os

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from keras_deepnmt import ModelConfig, SearchConfig
from keras_deepnmt.inference.graph import TOKENS_SPEC, InferenceGraph, Settings
from keras_deepnmt.training.preparation import model_arguments
from keras_deepnmt.training.update.cluster import Cluster
from keras_deepnmt.training.update.gradients import gradients
from keras_deepnmt.training.update.optimizer import Adam
from keras_deepnmt.training.update.step import TrainStep
from support import make_batch, random_model, resolved, run_process

pytestmark = pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="needs a build for CUDA")
SMALL = ModelConfig(embedding_size=4, state_size=5, dec_base_transition_depth=3, linear_path=True)


@pytest.fixture
def on_gpu(monkeypatch):
    """Makes the code choose the operations that it would for a GPU."""
    return lambda: monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind])


def nodes(function):
    graph = function.graph.as_graph_def()
    return [*graph.node, *(node for each in graph.library.function for node in each.node_def)]


def without_a_kernel(found):
    """Returns the operations, with their types, that a GPU would have to leave to the host."""
    registry = collections.defaultdict(list)
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.device_type in ("GPU", "DEFAULT"):
            registry[kernel.op].append(kernel.constraint)

    def allows(constraint, node):
        value, types = node.attr[constraint.name], set(constraint.allowed_values.list.type)
        return not types or set(value.list.type or [value.type]) <= types  # Some are not of types.

    return {
        (node.op, *(tf.as_dtype(v.type).name for _, v in sorted(node.attr.items()) if v.type))
        for node in found
        if not any(all(allows(c, node) for c in kernel) for kernel in registry[node.op])
    }


def test_the_registry_shows_an_operation_that_a_gpu_lacks():
    scatter = tf.function(lambda x: tf.tensor_scatter_nd_update(x, [[0]], x[:1]), autograph=False)
    for dtype, lacking in (
        (tf.bool, {("TensorScatterUpdate", "bool", "int32")}),
        (tf.float32, set()),
    ):
        assert (
            without_a_kernel(nodes(scatter.get_concrete_function(tf.TensorSpec([2], dtype))))
            == lacking
        )


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"precision": "bfloat16"}, {"fused": False}], ids=str)
def test_every_operation_of_an_update_has_a_gpu_kernel(on_gpu, options):
    config = resolved(dropout_source=0.1, weight_decay=0.1, **options)
    model, cluster = random_model(SMALL, **model_arguments(config)), Cluster()
    on_gpu()
    found = nodes(
        TrainStep(model, Adam(model, config), config, cluster).function.get_concrete_function()
    )
    assert not without_a_kernel(found)
    # One tunes itself for each shape, and with op determinism the others run on the host.
    assert not {node.op for node in found if node.op == "BiasAddGrad" or "Scatter" in node.op}


@pytest.mark.slow
@pytest.mark.parametrize("sampled", [False, True], ids=["beam", "sampling after a prefix"])
def test_every_operation_of_a_search_has_a_gpu_kernel(sampled):
    graph, rows = InferenceGraph([random_model(SMALL)]), tf.TensorSpec([None], tf.int32)

    def search(source, keys):
        more = (source, keys) if sampled else ()
        return graph.translate(source, tf.cast(keys, tf.int64), Settings.of(SearchConfig()), *more)

    signature = [TOKENS_SPEC, rows]
    traced = tf.function(search, signature, autograph=False).get_concrete_function()
    assert not without_a_kernel(nodes(traced))


def test_the_operations_for_a_gpu_give_the_gradient_of_those_for_a_cpu(on_gpu):
    model, batch = random_model(SMALL), make_batch([[3, 0], [0]], [[0], [2, 0]])
    values = {name: tf.constant(array) for name, array in model.arrays().items()}
    expected = gradients(model, values, batch).by_name
    on_gpu()
    for name, found in gradients(model, values, batch).by_name.items():
        np.testing.assert_allclose(found, expected[name], atol=1e-5, rtol=1e-4, err_msg=name)


def test_training_on_a_gpu_sets_xlas_flags_even_after_xla_has_run(on_gpu, monkeypatch, tmp_path):
    """XLA ends the process if it gets a flag that it does not know."""

    def compile_something():
        tf.function(lambda x: x * x, jit_compile=True, autograph=False)(tf.constant(3))

    compile_something()
    on_gpu()
    given = os.environ["XLA_FLAGS"]
    monkeypatch.setenv("XLA_FLAGS", f"{given} --xla_dump_to={tmp_path}")
    Cluster()
    compile_something()
    monkeypatch.setenv("XLA_FLAGS", f"{given} --xla_dump_to=")
    Cluster()
    used = next(tmp_path.glob("*.debug_options")).read_text()
    assert "xla_gpu_enable_command_buffer: WHILE" in used
    assert "dynamic-slice-annotator" in used
    assert "xla_gpu_enable_triton_gemm: false" in used


@pytest.mark.slow
@pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="needs a machine without CUDA")
def test_debug_output_names_the_cuda_library_that_is_missing(tmp_path):
    result = run_process(
        "average", f"--model={tmp_path}", "--last=2", "--model_dir=m", "--verbosity=debug"
    )
    assert "Could not load dynamic library 'libcuda.so.1'" in result.stderr
