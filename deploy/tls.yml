# Caddy in front, with a certificate for STRONGROOM_PUBLIC_URL. Name this file last.

services:
  init:
    environment:
      STRONGROOM_PUBLIC_URL: ${STRONGROOM_PUBLIC_URL:?Put it in .env, like https://files.example.org}
      HTTPS_PORT: ${HTTPS_PORT:-443}
      FIXED_BY_TLS: >-
        ${STRONGROOM_TRUSTED_PROXIES:+TRUSTED_PROXIES} ${STRONGROOM_TLS_CERT:+TLS_CERT}
    volumes:
      - caddy:/caddy

  strongroom:
    environment:
      STRONGROOM_TRUSTED_PROXIES: ${PROXY_NET:-10.213.47}.2
    networks: [proxy]
    ports: !reset []

  caddy:
    extends: {file: deploy/parts.yml, service: caddy}
    security_opt: !override ["no-new-privileges:true"] # Compose 2 would add it to that of replicas.yml.
    ports: !override
      - ${HTTP_PORT:-80}:80
      - ${HTTPS_PORT:-443}:443
      - ${HTTPS_PORT:-443}:443/udp
