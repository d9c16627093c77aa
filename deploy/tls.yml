# Caddy in front, with a certificate for STRONGROOM_PUBLIC_URL. Name this file last.

services:
  init:
    volumes:
      - caddy:/caddy

  strongroom:
    extends: {file: deploy/parts.yml, service: proxied}
    ports: !reset []

  caddy:
    extends: {file: deploy/parts.yml, service: caddy}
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

volumes:
  caddy:

networks:
  proxy:
    ipam:
      config:
        # The range leaves out Caddy's address, so that no other container is ever given it.
        - subnet: ${PROXY_NET:-10.213.47}.0/24
          ip_range: ${PROXY_NET:-10.213.47}.128/25
          gateway: ${PROXY_NET:-10.213.47}.1
