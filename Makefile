SANDBOX := $(or $(CARGO_TARGET_DIR),target)/debug/sandbox

# Every test starts at once, and then waits for its turn: see tests/src/turns.rs.
export RUST_TEST_THREADS ?= 256

.PHONY: build up down test field chaos bench generate lifecycle build-lifecycle test-lifecycle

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

# Slow checks, such as an upgrade from each release. They need the whole git history.
field: build
	cargo test --locked --test field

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
