# The NVIDIA GPUs. The host needs the driver and NVIDIA's container toolkit.

services:
  strongroom:
    # A name of its own, so that adding this file builds the variant. No registry has it.
    image: strongroom-cuda${CUDA:-12}
    pull_policy: never
    build:
      context: .
      args:
        CUDA: ${CUDA:-12}
    # Compiling the kernels takes seconds. The cache is code, so it stays out of the data volume.
    environment:
      CUPY_CACHE_DIR: /kernels
    volumes:
      - kernels:/kernels
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu, compute, utility]}

volumes:
  kernels:
