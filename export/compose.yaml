# The server has no authentication, so its ports are published on loopback only.
services:
  deepnmt:
    build: .
    restart: unless-stopped
    ports:
      - "127.0.0.1:8500:8500"
      - "127.0.0.1:8501:8501"
    volumes:
      - type: bind
        source: ${EXPORT_DIR:?set EXPORT_DIR to the absolute path of the exports}
        target: /models/deepnmt
        read_only: true
