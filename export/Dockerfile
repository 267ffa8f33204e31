# The stock server with this folder's configuration. Mount the exports at /models/deepnmt.
ARG VERSION=2.21.0
FROM tensorflow/serving:${VERSION}

# Without --rest_api_timeout_in_ms, Serving gives up on a REST request after 30 seconds.
COPY models.config batching.config monitoring.config /config/
ENTRYPOINT ["tensorflow_model_server", \
  "--port=8500", \
  "--rest_api_port=8501", \
  "--rest_api_timeout_in_ms=120000", \
  "--model_config_file=/config/models.config", \
  "--enable_batching=true", \
  "--batching_parameters_file=/config/batching.config", \
  "--monitoring_config_file=/config/monitoring.config"]
