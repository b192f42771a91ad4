TARGET := $(or $(CARGO_TARGET_DIR),target)
SANDBOX := $(TARGET)/debug/sandbox
IMAGE := $(TARGET)/image/tenure.tar
WEB := portal/web
# To use a Node of your own: NPM="npm --prefix portal/web".
NPM := $(SANDBOX) npm
NPM_NEEDS := $(filter $(SANDBOX),$(NPM))
RELEASED := --bin tenure-webhook --bin tenure-controller --bin tenure-portal --bin tenure-lifecycle
VERSION := $(shell sed -n 's/^appVersion: //p' manifests/chart/Chart.yaml)

# Every test starts at once, and then waits for its turn: see tests/src/turns.rs.
export RUST_TEST_THREADS ?= 256

.PHONY: build build-sandbox up down web lint-web portal test image field field-recovery field-versions field-ceph field-node chaos recovery-e2e recovery-field bench generate lifecycle build-lifecycle test-lifecycle

# Debug builds choose by --bin and never by --package, which would build the dependencies again
# with other features.
build:
	cargo build --locked --bins

build-sandbox:
	cargo build --locked --bin sandbox --bin tenure-webhook --bin tenure-controller --bin kubectl-tenure

up: build-sandbox
	@$(SANDBOX) up

down:
	@test ! -d .sandbox || $(SANDBOX) down

# The workspace's pages. Folders are among the sources, so that removing a file counts as a change.
web: $(WEB)/dist/index.html

$(WEB)/dist/index.html: $(WEB)/node_modules/.package-lock.json portal/openapi.json $(wildcard $(WEB)/*.*) \
		$(shell find $(wildcard $(WEB)/src $(WEB)/public) ! -name schema.d.ts) | $(NPM_NEEDS)
	$(NPM) run build
	@touch $@

$(WEB)/node_modules/.package-lock.json: $(WEB)/package-lock.json | $(NPM_NEEDS)
	$(NPM) ci
	@touch $@

lint-web: $(WEB)/node_modules/.package-lock.json
	$(NPM) run lint
	$(NPM) run typecheck

$(SANDBOX): FORCE
	cargo build --locked --bin sandbox

FORCE:

portal: web
	cargo build --locked --bin tenure-portal --bin tenure-lifecycle
	@$(MAKE) --no-print-directory up
	@$(SANDBOX) portal

# Dozens of Go servers share the cores. With one thread each, they neither spin nor wake each other.
test: export GOMAXPROCS ?= 1
test: export GOGC ?= 400
test: web
	cargo build --locked --bins
	@rm -rf target/sandboxes
	$(NPM) test
	cargo test --locked --no-fail-fast

# An OCI archive. `make image BINARIES=target/debug` packs binaries that are already built.
image: $(if $(BINARIES),,web)
ifndef BINARIES
	cargo build --release --locked $(RELEASED)
endif
	@rm -rf $(TARGET)/image && mkdir -p $(TARGET)/image
	image/rootfs.sh $(or $(BINARIES),$(TARGET)/release) $(TARGET)/image/rootfs
	image/archive.sh $(TARGET)/image/rootfs image/config.json $(VERSION) $(IMAGE)

# Slow checks, one group after another. They need root and the whole git history.
field: build
	cargo test --locked --test field -- --skip node:: --skip recovery::
	$(MAKE) field-recovery
	$(MAKE) field-versions
	$(MAKE) field-ceph
	$(MAKE) field-node

# A sample of each recovery proof that is too slow for `make test`.
field-recovery: export GOMAXPROCS ?= 1
field-recovery: export GOGC ?= 400
field-recovery: build
	cargo test --locked --test field recovery::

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
	TENURE_STORE=ceph TENURE_EXHAUSTIVE=storage $(MAKE) -j2 recovery-e2e recovery-field ONLY=sweep::

# The image under a real kubelet. An emulated node needs the cores to itself.
field-node: image
	TENURE_IMAGE=$(abspath $(IMAGE)) cargo test --locked --test field -- --nocapture --test-threads=1 node::

build-lifecycle:
	cargo build --locked --bin tenure-lifecycle

lifecycle: build-lifecycle up
	@. .sandbox/env && $(SANDBOX) lifecycle

test-lifecycle: build-sandbox build-lifecycle
	cargo test --locked --lib --bins
	cargo test --locked --test e2e -- lifecycle:: --skip install::

# `make bench ARGS=--help` lists the measures and their options.
bench:
	cargo build --locked --release $(RELEASED)
	cargo bench --locked --bench bench -- $(ARGS)

# Rewrites the committed files that derive from others. Tests fail while they are stale.
generate: build
	$(dir $(SANDBOX))tenure-manifests
	$(SANDBOX) render
	$(dir $(SANDBOX))tenure-portal --print-openapi >$(TARGET)/openapi.json
	@cmp -s $(TARGET)/openapi.json portal/openapi.json || cp $(TARGET)/openapi.json portal/openapi.json

chaos: export GOMAXPROCS ?= 1
chaos: export GOGC ?= 400
chaos: build
	TENURE_EXHAUSTIVE=1 $(MAKE) -j2 --keep-going recovery-e2e recovery-field

# One test at a time, since some restart their providers. Each binary has providers of its own.
recovery-e2e recovery-field: recovery-%:
	cargo test --locked --test $* recovery::$(ONLY) -- --test-threads=1 --nocapture
