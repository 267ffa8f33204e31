import json
import re

import yaml
from google.protobuf import descriptor_pb2, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from keras_deepnmt.config.server import ServerConfig
from support import ROOT

KIT = ROOT / "export"


def batching_parameters():
    """Serving's wheel leaves out session_bundle_config.proto, so its first fields are restated."""
    file = descriptor_pb2.FileDescriptorProto(name="batching.proto", syntax="proto3")
    file.dependency.append(wrappers_pb2.DESCRIPTOR.name)
    message = file.message_type.add(name="BatchingParameters")
    names = ("max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads")
    for number, name in enumerate(names, 1):
        message.field.add(name=name, number=number, type_name=".google.protobuf.Int64Value")
    wrappers = descriptor_pb2.FileDescriptorProto.FromString(wrappers_pb2.DESCRIPTOR.serialized_pb)
    return message_factory.GetMessages([wrappers, file])["BatchingParameters"]()


def test_the_configuration_parses_and_its_files_agree():
    models = text_format.Parse((KIT / "models.config").read_text(), ModelServerConfig())
    (model,) = models.model_config_list.config
    assert (model.name, model.model_platform) == (ServerConfig.model_name, "tensorflow")
    batching = text_format.Parse((KIT / "batching.config").read_text(), batching_parameters())
    assert batching.max_batch_size.value > 1

    dockerfile = (KIT / "Dockerfile").read_text().replace("\\\n", "")
    *copied, place = re.search("^COPY (.*)", dockerfile, re.M)[1].split()
    _, *words = json.loads(re.search("^ENTRYPOINT (.*)", dockerfile, re.M)[1])
    flags = dict(word.split("=") for word in words)
    assert [flags["--model_config_file"], flags["--batching_parameters_file"]] == [
        place + name for name in copied if (KIT / name).is_file()
    ]
    service = yaml.safe_load((KIT / "compose.yaml").read_text())["services"]["deepnmt"]
    assert service["volumes"][0]["target"] == model.base_path
    assert f"127.0.0.1:{ServerConfig.port}:{flags['--rest_api_port']}" in service["ports"]
