# Strongroom with PostgreSQL: `docker compose up -d`. docs/operating/compose.md has the rest.
# Settings go into a file named .env beside this one.

# Volumes are named after the project. Without this, renaming the folder would leave them behind.
name: strongroom

services:
  init:
    extends: {file: deploy/parts.yml, service: confined}
    build: .
    restart: "no"
    network_mode: none
    command: [strongroom-secrets, /secrets/catalogue/password]
    volumes:
      - catalogue-password:/secrets/catalogue
    healthcheck: {disable: true}

  postgres:
    extends: {file: deploy/parts.yml, service: postgres}
    environment:
      POSTGRES_USER: strongroom
      POSTGRES_PASSWORD_FILE: /secrets/catalogue/password
    volumes:
      - catalogue:/var/lib/postgresql/data
      - catalogue-password:/secrets/catalogue:ro
    networks: [catalogue]
    depends_on:
      init: {condition: service_completed_successfully}

  strongroom:
    extends: {file: deploy/parts.yml, service: confined}
    build: .
    command: [strongroom, serve]
    env_file:
      - {path: .env, required: false}
    environment:
      # Set here, where .env can't move them off their volumes.
      STRONGROOM_DATA: /data
      STRONGROOM_MASTER_KEY_FILE: /keys/master.key
      STRONGROOM_DATABASE_URL: postgresql://strongroom@postgres/strongroom
      STRONGROOM_DATABASE_PASSWORD_FILE: /secrets/catalogue/password
      STRONGROOM_HOST: 0.0.0.0
      STRONGROOM_PORT: ${STRONGROOM_PORT:-8000}
      STRONGROOM_PUBLIC_URL: ${STRONGROOM_PUBLIC_URL:-}
      STRONGROOM_DRAIN_SECONDS: ${STRONGROOM_DRAIN_SECONDS:-30}
    volumes:
      - data:/data
      - keys:/keys
      - catalogue-password:/secrets/catalogue:ro
      - ./deploy/secrets:/run/secrets:ro,z # For settings whose names end in _FILE.
    networks: [default, catalogue]
    ports:
      - ${STRONGROOM_HOST:-127.0.0.1}:${STRONGROOM_PORT:-8000}:${STRONGROOM_PORT:-8000}
    healthcheck:
      test: [CMD, strongroom-ready]
      interval: 10s
      timeout: 10s
      start_period: 5m # A migration comes first.
    # The parts of a duration add up: the drain, and then time to close the store.
    stop_grace_period: ${STRONGROOM_DRAIN_SECONDS:-30}s15s
    depends_on:
      postgres: {condition: service_healthy}

  caddy:
    extends: {file: deploy/parts.yml, service: caddy}
    profiles: [unused] # Until tls.yml or replicas.yml takes this away.

volumes:
  data:
  keys:
  catalogue:
  catalogue-password:
  caddy:

networks:
  catalogue: {internal: true}
  proxy:
    ipam:
      config:
        # The range leaves out Caddy's address, so that no other container is ever given it.
        - subnet: ${PROXY_NET:-10.213.47}.0/24
          ip_range: ${PROXY_NET:-10.213.47}.128/25
          gateway: ${PROXY_NET:-10.213.47}.1
