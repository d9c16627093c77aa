# What services extend. Not for `-f`. Paths here are relative to this folder.

services:
  confined:
    user: "10001:10001"
    read_only: true
    tmpfs: ["/tmp:mode=1777"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true # Process 1 would ignore a SIGTERM that comes before it has a handler.
    # After a reboot Docker ignores depends_on, and whatever starts too soon fails and tries again.
    restart: unless-stopped
    logging:
      driver: json-file
      options: {max-size: 20m, max-file: "5"}

  postgres:
    extends: confined
    # Another major version can't read the volume, and another Debian may sort text differently.
    image: postgres:17-bookworm
    user: "999:999" # The image's own, which owns the data's folder.
    group_add: ["10001"] # To read the password.
    tmpfs: ["/run/postgresql:mode=1777"]
    shm_size: 256m
    environment:
      POSTGRES_INITDB_ARGS: --data-checksums --auth-host=scram-sha-256
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers on its socket alone.
      test: [CMD-SHELL, pg_isready --quiet --host 127.0.0.1 --username "$$POSTGRES_USER"]
      interval: 5s
      timeout: 5s
      start_period: 5m # Recovery after a crash.
    stop_grace_period: 2m

  caddy:
    extends: confined
    image: caddy:2.11-alpine
    cap_add: [NET_BIND_SERVICE] # The program's file asks for it, and can't be run without.
    sysctls: {net.ipv4.ip_unprivileged_port_start: "0"}
    command: [caddy, run, --config, /shared/Caddyfile, --envfile, /shared/caddy.env]
    environment:
      # `init` reads these two. They stand here so that a change of either restarts Caddy.
      STRONGROOM_PUBLIC_URL: ${STRONGROOM_PUBLIC_URL:-}
      STRONGROOM_DRAIN_SECONDS: ${STRONGROOM_DRAIN_SECONDS:-}
      SERVER: strongroom:${STRONGROOM_PORT:-8000}
      XDG_CONFIG_HOME: /tmp
      XDG_DATA_HOME: /data
    volumes:
      - shared:/shared:ro
      - caddy:/data:nocopy # It keeps the owner that init's image gave it.
    networks:
      proxy:
        ipv4_address: ${PROXY_NET:-10.213.47}.2
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:2020/"]
      interval: 10s
      timeout: 5s
      start_period: 30s
    stop_grace_period: 2h # It is stopped first, and waits STRONGROOM_DRAIN_SECONDS for transfers.
    depends_on:
      strongroom: {condition: service_healthy}
