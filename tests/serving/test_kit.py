import json
import re

import yaml
from google.protobuf import descriptor_pb2, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from keras_deepnmt.config.server import ServerConfig
from keras_deepnmt.serving.rest import METRICS_PATH
from support import ROOT

KIT = ROOT / "export"
# Serving's wheel leaves out these definitions, so the fields that the kit uses are restated.
DEFINITIONS = """
name: "kit.proto" syntax: "proto3" dependency: "google/protobuf/wrappers.proto"
message_type {
  name: "BatchingParameters"
  field { number: 1 name: "max_batch_size" type_name: ".google.protobuf.Int64Value" }
  field { number: 2 name: "batch_timeout_micros" type_name: ".google.protobuf.Int64Value" }
  field { number: 3 name: "max_enqueued_batches" type_name: ".google.protobuf.Int64Value" }
  field { number: 4 name: "num_batch_threads" type_name: ".google.protobuf.Int64Value" }
}
message_type {
  name: "PrometheusConfig"
  field { number: 1 name: "enable" type: TYPE_BOOL }
  field { number: 2 name: "path" type: TYPE_STRING }
}
message_type {
  name: "MonitoringConfig"
  field { number: 1 name: "prometheus_config" type_name: ".PrometheusConfig" }
}
"""


def parsed(file, message):
    files = [
        descriptor_pb2.FileDescriptorProto.FromString(wrappers_pb2.DESCRIPTOR.serialized_pb),
        text_format.Parse(DEFINITIONS, descriptor_pb2.FileDescriptorProto()),
    ]
    return text_format.Parse(
        (KIT / file).read_text(), message_factory.GetMessages(files)[message]()
    )


def test_the_configuration_parses_and_agrees_with_itself_and_our_server():
    models = text_format.Parse((KIT / "models.config").read_text(), ModelServerConfig())
    (model,) = models.model_config_list.config
    assert (model.name, model.model_platform) == (ServerConfig.model_name, "tensorflow")
    batching = parsed("batching.config", "BatchingParameters")
    assert batching.max_batch_size.value == ServerConfig.max_queued_rows
    prometheus = parsed("monitoring.config", "MonitoringConfig").prometheus_config
    assert (prometheus.enable, prometheus.path) == (True, METRICS_PATH)

    dockerfile = (KIT / "Dockerfile").read_text().replace("\\\n", "")
    *copied, place = re.search("^COPY (.*)", dockerfile, re.M)[1].split()
    _, *words = json.loads(re.search("^ENTRYPOINT (.*)", dockerfile, re.M)[1])
    flags = dict(word.split("=") for word in words)
    assert [value for flag, value in flags.items() if flag.endswith("_file")] == [
        place + name for name in copied if (KIT / name).is_file()
    ]
    assert int(flags["--rest_api_timeout_in_ms"]) == 1000 * ServerConfig.timeout_seconds
    service = yaml.safe_load((KIT / "compose.yaml").read_text())["services"]["deepnmt"]
    assert service["volumes"][0]["target"] == model.base_path
    assert f"127.0.0.1:{ServerConfig.port}:{flags['--rest_api_port']}" in service["ports"]
