TARGET := $(or $(CARGO_TARGET_DIR),target)
SANDBOX := $(TARGET)/debug/sandbox
IMAGE := $(TARGET)/image/tenure.tar
VERSION := $(shell sed -n 's/^appVersion: //p' manifests/chart/Chart.yaml)

# Every test starts at once, and then waits for its turn: see tests/src/turns.rs.
export RUST_TEST_THREADS ?= 256

.PHONY: build up down test image field field-versions field-ceph field-node chaos bench generate lifecycle build-lifecycle test-lifecycle

build:
	cargo build --locked --bins

up: build
	@$(SANDBOX) up

down:
	@test ! -d .sandbox || $(SANDBOX) down

# Dozens of Go servers share the cores. With one thread each, they neither spin nor wake each other.
test: export GOMAXPROCS ?= 1
test: export GOGC ?= 400
test: build build-lifecycle
	@rm -rf target/sandboxes
	cargo test --locked --no-fail-fast
	cargo test --locked --package tenure-lifecycle

# An OCI archive. `make image BINARIES=target/debug` packs binaries that are already built.
image:
ifndef BINARIES
	cargo build --release --locked --package tenure-webhook --package tenure-controller
endif
	@rm -rf $(TARGET)/image && mkdir -p $(TARGET)/image
	image/rootfs.sh $(or $(BINARIES),$(TARGET)/release) $(TARGET)/image/rootfs
	image/archive.sh $(TARGET)/image/rootfs image/config.json $(VERSION) $(IMAGE)

# Slow checks, one group after another. They need root and the whole git history.
field: build
	cargo test --locked --test field -- --skip node::
	$(MAKE) field-versions
	$(MAKE) field-ceph
	$(MAKE) field-node

# The tests of the boundary, the rules and the guards, on the oldest Kubernetes that the chart allows.
field-versions: export GOMAXPROCS ?= 1
field-versions: export GOGC ?= 400
field-versions: export TENURE_KUBERNETES ?= oldest
field-versions: build
	cargo test --locked --test e2e -- boundary:: policy:: safety:: operators:: install::confinement providers::guard teams::namespaces teams::requests suspension::

# The storage suite on the oldest Ceph, and a fault at each of storage's writes on the newest.
field-ceph: export GOMAXPROCS ?= 1
field-ceph: export GOGC ?= 400
field-ceph: build
	CI=true TENURE_CEPH=18 cargo test --locked --test e2e stores::ceph::an_ordinary_user
	TENURE_STORE=ceph TENURE_EXHAUSTIVE=storage cargo test --locked --test e2e recovery::sweep::

# The image under a real kubelet. An emulated node needs the cores to itself.
field-node: image
	TENURE_IMAGE=$(abspath $(IMAGE)) cargo test --locked --test field -- --nocapture --test-threads=1 node::

# The Temporal example, which the default build leaves out.
build-lifecycle:
	cargo build --locked --package tenure-lifecycle

lifecycle: build-lifecycle up
	@. .sandbox/env && $(SANDBOX) lifecycle

test-lifecycle: build build-lifecycle
	cargo test --locked --package tenure-lifecycle
	cargo test --locked --test e2e -- lifecycle::faults lifecycle::requests

# `make bench ARGS=--help` lists the measures and their options.
bench:
	cargo build --locked --release --bin tenure-webhook --bin tenure-controller
	cargo bench --locked --bench bench -- $(ARGS)

# Rewrites the committed files that derive from others. Tests fail while they are stale.
generate: build
	$(dir $(SANDBOX))tenure-manifests
	$(SANDBOX) render

chaos: build
	TENURE_EXHAUSTIVE=1 cargo test --locked --test e2e recovery:: -- --test-threads=1 --nocapture
