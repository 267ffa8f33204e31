import pytest
from hypothesis import HealthCheck, settings

from keras_deepnmt.cli.runtime import start_tensorflow

# The tests run as the command does. The processes that they start cover the library's defaults.
start_tensorflow()

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def eager():
    """Runs graph functions op by op, which for a tiny model used once is quicker than tracing."""
    import tensorflow as tf

    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)
