FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package tenure-webhook --package tenure-controller \
    && image/rootfs.sh target/release /rootfs

# `make image` takes the same settings from image/config.json, and a test compares the two.
FROM scratch
LABEL org.opencontainers.image.title="Tenure" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /rootfs /
ENV PATH=/usr/bin
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
CMD ["tenure-controller", "--help"]
