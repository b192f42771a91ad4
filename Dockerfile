FROM node:24.16.0-bookworm-slim AS pages
WORKDIR /src/portal/web
COPY portal/web/package.json portal/web/package-lock.json portal/web/.npmrc ./
RUN npm ci
COPY portal/openapi.json /src/portal/
COPY portal/web .
RUN npm run build

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
COPY --from=pages /src/portal/web/dist portal/web/dist
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked \
        --bin tenure-webhook --bin tenure-controller --bin tenure-portal --bin tenure-lifecycle \
    && image/rootfs.sh target/release /rootfs

# `make image` takes the same settings from image/config.json, and a test compares the two.
FROM scratch
LABEL org.opencontainers.image.title="Tenure" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /rootfs /
ENV PATH=/usr/bin
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
CMD ["tenure-controller", "--help"]
