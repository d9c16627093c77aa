# Strongroom with PostgreSQL: `docker compose up -d`. docs/operating/compose.md has the rest.
# Settings go into a file named .env beside this one.

# Volumes are named after the project. Without this, renaming the folder would leave them behind.
name: strongroom

include: [deploy/checks.yml]

services:
  init:
    extends: {file: deploy/parts.yml, service: confined}
    build: .
    restart: "no"
    network_mode: none
    command:
      - sh
      - -ec
      - |
        strongroom-configure /usr/local/share/strongroom /shared
        strongroom-secrets /secrets/catalogue/password
    environment:
      STRONGROOM_PUBLIC_URL: ${STRONGROOM_PUBLIC_URL:-}
      STRONGROOM_DRAIN_SECONDS: ${STRONGROOM_DRAIN_SECONDS:-}
      GIVEN_BACKUP_TO: ${STRONGROOM_BACKUP_TO:-}
      # The names of those settings in .env that the server would not get.
      FIXED_BY_BASE: >-
        ${STRONGROOM_DATA:+DATA} ${STRONGROOM_MASTER_KEY_FILE:+MASTER_KEY_FILE}
        ${STRONGROOM_DATABASE_URL:+DATABASE_URL}
        ${STRONGROOM_DATABASE_PASSWORD_FILE:+DATABASE_PASSWORD_FILE}
    volumes:
      - catalogue-password:/secrets/catalogue
      - shared:/shared
    healthcheck: {disable: true}

  backup-folder:
    extends: {file: deploy/parts.yml, service: confined}
    build: .
    restart: "no"
    network_mode: none
    user: "0:0"
    cap_add: [CHOWN, DAC_OVERRIDE]
    command: [strongroom-backup-folder, /backup, /shared/backup-folders]
    environment:
      BACKUP_FOLDER: ${BACKUP_FOLDER:-}
    volumes:
      - &backup
        type: bind
        source: ${BACKUP_FOLDER:-/dev/null}
        target: /backup
        bind: {create_host_path: true} # Without its disk, only backups fail.
      - shared:/shared
    healthcheck: {disable: true}

  postgres:
    extends: {file: deploy/parts.yml, service: postgres}
    command: [postgres, -c, "max_connections=${POSTGRES_CONNECTIONS:-100}"]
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
      STRONGROOM_PUBLISHED_HOST: ${STRONGROOM_HOST:-127.0.0.1}
      STRONGROOM_DRAIN_SECONDS: ${STRONGROOM_DRAIN_SECONDS:-30}
      STRONGROOM_BACKUP_HOURS: ${STRONGROOM_BACKUP_HOURS:-} # A drill overrides it from the shell.
      STRONGROOM_BACKUP_TO: ${STRONGROOM_BACKUP_TO:-${BACKUP_FOLDER:+/backup}}
    volumes:
      - data:/data
      - keys:/keys
      - *backup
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
    stop_grace_period: 2h # It stops by itself, once STRONGROOM_DRAIN_SECONDS are over.
    depends_on:
      postgres: {condition: service_healthy}
      backup-folder: {condition: service_completed_successfully}

volumes:
  data:
  keys:
  catalogue:
  catalogue-password:
  shared:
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
