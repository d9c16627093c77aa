# Nothing here ever starts. Compose reads this first, and its refusal names the service.

services:
  STRONGROOM_HOST_must_be_an_IP_address:
    image: unused
    profiles: [unused]
    ports:
      - {host_ip: "${STRONGROOM_HOST:-127.0.0.1}", target: 1}
