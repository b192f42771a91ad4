FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package tenure-webhook --package tenure-controller \
    && install -D -t /rootfs/usr/bin target/release/tenure-webhook target/release/tenure-controller

# The image holds the binaries, the libraries that they link, and the public CAs for providers.
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
RUN ldd /rootfs/usr/bin/* | grep -oP '\s\K/\S+' | sort -u \
    | xargs cp --dereference --parents -t /rootfs /etc/ssl/certs/ca-certificates.crt

FROM scratch
LABEL org.opencontainers.image.title="Tenure" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /rootfs /
COPY LICENSE /
ENV PATH=/usr/bin
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
CMD ["tenure-controller", "--help"]
