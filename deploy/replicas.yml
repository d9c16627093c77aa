# Two servers behind Caddy, with their objects in SeaweedFS.

x-s3: &s3
  STRONGROOM_STORE_URL: s3://strongroom
  STRONGROOM_S3_ENDPOINT: http://s3:8333
  STRONGROOM_S3_REGION: us-east-1
  STRONGROOM_S3_ACCESS_KEY: strongroom
  STRONGROOM_S3_SECRET_KEY_FILE: /secrets/s3/key
  STRONGROOM_PIN_WORKERS: ${STRONGROOM_PIN_WORKERS:-false} # Both might choose one core.
  STRONGROOM_STOP_DELAY: ${STRONGROOM_STOP_DELAY:-5} # For Caddy to turn to the other server.
  STRONGROOM_TRUSTED_PROXIES: ${PROXY_NET:-10.213.47}.2

services:
  init:
    command:
      - sh
      - -ec
      - |
        strongroom-configure /usr/local/share/strongroom /shared
        strongroom-secrets /secrets/catalogue/password /secrets/s3/key /secrets/s3-index/password
        [ "${S3_SYNC:-on}" = off ] || strongroom-synchronous /s3
    environment:
      FIXED_BY_REPLICAS: >-
        ${STRONGROOM_STORE_URL:+STORE_URL} ${STRONGROOM_S3_ENDPOINT:+S3_ENDPOINT}
        ${STRONGROOM_S3_REGION:+S3_REGION} ${STRONGROOM_S3_ACCESS_KEY:+S3_ACCESS_KEY}
        ${STRONGROOM_S3_SECRET_KEY:+S3_SECRET_KEY} ${STRONGROOM_S3_SECRET_KEY_FILE:+S3_SECRET_KEY_FILE}
        ${STRONGROOM_TRUSTED_PROXIES:+TRUSTED_PROXIES} ${STRONGROOM_TLS_CERT:+TLS_CERT}
    volumes:
      - s3-key:/secrets/s3
      - s3-index-password:/secrets/s3-index
      - s3:/s3
      - caddy:/caddy

  # SeaweedFS's own index doesn't sync its writes. This one is apart from the catalogue, since the
  # store must outlive the loss of that.
  s3-index:
    extends: {file: deploy/parts.yml, service: postgres}
    environment:
      POSTGRES_USER: seaweedfs
      POSTGRES_PASSWORD_FILE: /secrets/s3-index/password
    volumes:
      - s3-index:/var/lib/postgresql/data
      - s3-index-password:/secrets/s3-index:ro
    networks: [s3-index]
    depends_on:
      init: {condition: service_completed_successfully}

  s3:
    extends: {file: deploy/parts.yml, service: confined}
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, /shared/seaweedfs.sh]
    command: [serve]
    volumes:
      - shared:/shared:ro
      - s3:/data:nocopy # It keeps the owner that init's image gave it.
      - s3-key:/secrets/s3:ro
      - s3-index-password:/secrets/s3-index:ro
    networks: [s3, s3-index]
    healthcheck:
      test: [CMD, sh, /shared/seaweedfs.sh, ready]
      interval: 5s
      timeout: 10s
      start_period: 5m
    stop_grace_period: 2m
    depends_on:
      s3-index: {condition: service_healthy}

  strongroom: &server
    environment: *s3
    volumes:
      - s3-key:/secrets/s3:ro
    networks: [proxy, s3]
    ports: !reset []
    depends_on:
      s3: {condition: service_healthy}

  replica:
    <<: *server
    extends: {file: docker-compose.yml, service: strongroom}
    volumes:
      - replica-data:/data
      - s3-key:/secrets/s3:ro
    ports: !reset []

  caddy:
    extends: {file: deploy/parts.yml, service: caddy}
    environment:
      REPLICA: replica:${STRONGROOM_PORT:-8000}
    ports:
      - ${STRONGROOM_HOST:-127.0.0.1}:${STRONGROOM_PORT:-8000}:8000
    depends_on:
      replica: {condition: service_healthy}

volumes:
  replica-data:
  s3:
  s3-key:
  s3-index:
  s3-index-password:

networks:
  s3: {internal: true}
  s3-index: {internal: true}
