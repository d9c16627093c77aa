# Debian's own Python and Rust, so that one base image is all that a build needs, and `make image`
# can make that base where none can be pulled.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS runtime
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/*


# A stage of its own: a change to the Python code compiles nothing, and a failure stops the build,
# where pip would go on without the extension. Debian's plain rustc is too old for the crate.
FROM runtime AS native
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        cargo-web gcc libc6-dev rustc-web \
    && rm -rf /var/lib/apt/lists/*
ARG CARGO_HTTP_CAINFO
COPY offload/native /crate
RUN cargo build --release --locked --manifest-path /crate/Cargo.toml \
    && install -m 644 /crate/target/release/lib_native.so /_native.abi3.so \
    && rm -rf /crate/target /root/.cargo


FROM runtime AS packages
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/strongroom
ARG PIP_CERT
ARG PIP_INDEX_URL
ENV PATH=/opt/strongroom/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY requirements/run.txt /pins/
RUN pip install --no-deps --only-binary :all: -r /pins/run.txt
# 12 or 13 adds CuPy and NVRTC. The driver's library comes from the host when the container starts.
ARG CUDA
COPY deploy/cuda*.txt /pins/
RUN if [ -n "$CUDA" ]; then pip install --no-deps --only-binary :all: -r "/pins/cuda$CUDA.txt"; fi


FROM packages AS package
COPY . /source
RUN pip wheel --no-deps --no-build-isolation --wheel-dir /wheels /source \
    && pip install --no-deps --prefix /package /wheels/*.whl
COPY --from=native /_native.abi3.so /package/lib/python3.11/site-packages/offload/


FROM runtime
# A new volume takes the owner and mode of the folder that it is mounted on.
RUN groupadd --gid 10001 strongroom \
    && useradd --uid 10001 --gid 10001 --no-log-init --no-create-home --home-dir /tmp \
        --shell /usr/sbin/nologin strongroom \
    && install -d -o 10001 -g 10001 -m 700 /data /keys /kernels /caddy /s3 \
    && install -d -o 10001 -g 10001 -m 755 /shared \
    && install -d -m 755 /usr/local/share/strongroom \
    && install -d -o 10001 -g 10001 -m 750 /secrets/catalogue /secrets/s3 /secrets/s3-index
COPY --from=packages /opt/strongroom /opt/strongroom
COPY --from=package /package /opt/strongroom
COPY --chmod=755 deploy/bin /usr/local/bin
COPY --chmod=644 deploy/Caddyfile deploy/seaweedfs.sh /usr/local/share/strongroom/
ENV PATH=/opt/strongroom/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    STRONGROOM_DATA=/data \
    STRONGROOM_MASTER_KEY_FILE=/keys/master.key \
    STRONGROOM_HOST=0.0.0.0
USER 10001:10001
RUN python -c "import offload._native, app.application" && strongroom --help >/dev/null && which chattr
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=5m CMD ["strongroom-ready"]
ENTRYPOINT ["strongroom-entry"]
CMD ["strongroom", "serve"]
