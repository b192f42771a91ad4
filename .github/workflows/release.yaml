# Publishes a tag such as v0.1.0. docs/development.md lists the variables and secrets that it needs.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    # Named, so that a failure anywhere in a pipeline fails its step.
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: The registry is set, and the tag is the version of the crates and the chart
        env:
          REGISTRY: ${{ vars.REGISTRY }}
        run: |
          : "${REGISTRY:?set the repository variable REGISTRY to HOST/PATH}"
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" manifests/chart/Chart.yaml
          grep -Fx "appVersion: $version" manifests/chart/Chart.yaml

  build:
    needs: check
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    # The Dockerfile's builder, since the image takes its C libraries from where it is built.
    container: rust:1.95-bookworm
    timeout-minutes: 90
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24.16.0
      - run: make image NPM="npm --prefix portal/web"
      - run: cargo build --release --locked --bin kubectl-tenure
      - name: Each program starts
        run: |
          for program in tenure-{webhook,controller,portal,lifecycle}; do
            chroot --userspec=65532:65532 target/image/rootfs "$program" --version
          done
          target/release/kubectl-tenure --help
      - name: Name the files
        run: |
          suffix=${GITHUB_REF_NAME#v}-linux-$ARCH
          mkdir dist
          cp target/image/tenure.tar "dist/tenure-image-$suffix.tar"
          tar -czf "dist/kubectl-tenure-$suffix.tar.gz" LICENSE -C target/release kubectl-tenure
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        # skopeo reads Docker's login.
        run: |
          docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - name: Push the image
        run: |
          version=${GITHUB_REF_NAME#v}
          image=$REGISTRY/tenure:$version
          for arch in amd64 arm64; do
            skopeo copy --preserve-digests \
              "oci-archive:dist/tenure-image-$version-linux-$arch.tar" "docker://$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          digest=$(skopeo inspect --raw "docker://$image" | sha256sum | cut -d ' ' -f 1)
          echo "$image@sha256:$digest" >dist/image.txt
      - name: Push the chart, which names that image
        run: |
          yq --inplace '.image.repository = strenv(REGISTRY) + "/tenure"' manifests/chart/values.yaml
          helm package manifests/chart --destination dist
          helm push "dist/tenure-${GITHUB_REF_NAME#v}.tgz" "oci://$REGISTRY/charts"
      - name: Attach the files and their checksums to a release
        env:
          GH_TOKEN: ${{ github.token }}
        working-directory: dist
        run: |
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
