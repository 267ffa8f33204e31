# The stock server with this folder's configuration. Mount the exports at /models/deepnmt.
ARG VERSION=2.21.0
FROM tensorflow/serving:${VERSION}

COPY models.config batching.config /config/
ENTRYPOINT ["tensorflow_model_server", \
  "--port=8500", \
  "--rest_api_port=8501", \
  "--model_config_file=/config/models.config", \
  "--enable_batching=true", \
  "--batching_parameters_file=/config/batching.config"]
