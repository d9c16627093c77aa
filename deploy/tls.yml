# Caddy in front, with a certificate for STRONGROOM_PUBLIC_URL. Name this file last.

services:
  init:
    volumes:
      - caddy:/caddy

  strongroom:
    environment:
      STRONGROOM_TRUSTED_PROXIES: ${PROXY_NET:-10.213.47}.2
    networks: [proxy]
    ports: !reset []

  caddy:
    profiles: !reset []
    environment:
      STRONGROOM_PUBLIC_URL: ${STRONGROOM_PUBLIC_URL:?Put it in .env, like https://files.example.org}
    # Caddy wants the address without its sub-path.
    command:
      - sh
      - -c
      - >-
        SITE=$$(echo "$$STRONGROOM_PUBLIC_URL" | cut -d/ -f1-3)
        exec caddy run --config /etc/caddy/Caddyfile --adapter caddyfile
    ports: !override ["80:80", "443:443", "443:443/udp"]
