SCRIPTS := .ci/run $(shell grep -rls '^\#!/usr/bin/env bash' deploy e2e recipes tests) $(shell find src -name "*.sh")
# The tests mostly wait for the kubelet, so more run at once than there are cores.
E2E_THREADS ?= 10

.PHONY: demo test lint chart unit planted-faults e2e e2e-together e2e-alone e2e-slow kind e2e-several-nodes cgroup-v2 recipes upgrade installed simulate bench generate

demo:
	e2e/with-cluster --image --prepare
	cargo build --locked
	e2e/with-cluster --image e2e/demo --with-the-chart

test: lint unit chart e2e

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	cargo clippy --locked --test e2e -- --deny warnings
	shellcheck=$$(e2e/tool shellcheck) && "$$shellcheck" $(SCRIPTS)

chart:
	tests/chart/check

unit:
	cargo test --locked

planted-faults:
	tests/planted-faults

ALERTMANAGER = e2e/tool prometheus-alertmanager deb:prometheus-alertmanager
# Built first: there is no route out of the lab. T=name picks tests.
# The cluster's programs and kubectl take most of the CPU time, and less of it if Go collects its garbage less often.
SUITE = MAKEFLAGS= GOGC=300 e2e/with-cluster --image cargo test --frozen --test e2e --
e2e:
	cargo test --locked --test e2e --no-run
	e2e/s3 prepare
	$(ALERTMANAGER)
	e2e/with-cluster --image --prepare
	$(if $(T),$(SUITE) --test-threads $(E2E_THREADS) $(T),$(MAKE) --jobs 2 e2e-together e2e-alone)

# A test whose name begins with slow_ takes 30 s or more by itself.
SKIP_SLOW ?= --skip ::slow_
e2e-slow:
	$(MAKE) e2e T=::slow_

e2e-together:
	$(SUITE) --test-threads $(E2E_THREADS) $(SKIP_SLOW) --skip whole_cluster

# One at a time, always in the same order, and mostly waiting: so beside the others, on a second cluster.
e2e-alone:
	$(SUITE) --test-threads 1 $(SKIP_SLOW) whole_cluster

# The whole suite on a control plane and two workers, with the tests that need more than one node.
kind: export EJOB_CLUSTER = kind
kind: export KIND_WORKERS = 2
kind: export E2E_THREADS = 6
kind: export SKIP_SLOW =
kind:
	cargo test --locked --test e2e --no-run
	e2e/s3 prepare
	$(ALERTMANAGER)
	e2e/with-cluster --image --prepare
	$(if $(T),$(SUITE) --test-threads $(E2E_THREADS) --include-ignored $(T),$(MAKE) e2e-together)
	$(if $(T),,$(MAKE) --jobs 2 e2e-alone e2e-several-nodes)

e2e-several-nodes:
	$(SUITE) --test-threads 1 --ignored several_nodes

cgroup-v2:
	e2e/on-cgroup-v2 $(T)

# The tests that need a JVM, Python, etcd, tcpdump or a name server. Their image is large, and only the lab can load it.
recipes:
	cargo test --locked --test e2e --no-run
	EJOB_CLUSTER=lab e2e/with-cluster --image --prepare
	e2e/tools-image prepare
	EJOB_CLUSTER=lab MAKEFLAGS= e2e/with-cluster --image e2e/tools-image load cargo test --frozen --test e2e -- --ignored real_tools::$(T)

# The earlier releases are built from this repository's history.
TARGET = $(abspath $(or $(CARGO_TARGET_DIR),target))
# Each has a build folder of its own. Both are called 0.1.0, so cargo could take one's programs for the other's.
install-release = cargo install --locked --debug --git file://$(CURDIR) --rev $(2) --root $(1) --target-dir $(1)/build ejob
upgrade:
	$(call install-release,$(TARGET)/released/first,a88f04f)
	$(call install-release,$(TARGET)/released/second,2cde30f)
	cargo test --locked --test e2e --no-run
	e2e/with-cluster --image --prepare
	EJOB_E2E_RELEASED=$(TARGET)/released $(SUITE) --test-threads 1 --ignored upgrading

installed:
	e2e/installed

# SEED=n replays one schedule and prints all that happens in it. T=the_ttl and T=triggers pick those of the other controllers.
SCHEDULES ?= 1000000
simulate:
	$(if $(SEED),EJOB_SEED=$(SEED)) EJOB_SCHEDULES=$(SCHEDULES) \
	  cargo test --locked $(if $(SEED),,--release) --test simulation $(or $(T),every_schedule) -- --nocapture

# B="throughput scale" picks measurements.
BENCH = EJOB_CLUSTER=lab e2e/with-cluster cargo bench --frozen --bench fleet -- $(B)
bench:
	cargo bench --locked --bench fleet --no-run
	e2e/s3 prepare
	e2e/tool rclone
	$(BENCH); on_a_node=$$?; LAB_NO_NODE=1 $(BENCH) && exit $$on_a_node

generate:
	EJOB_REGENERATE=1 cargo test --locked --lib up_to_date
	for file in recipes/*.yaml; do filled=$$(recipes/parts/fill $$file) && printf '%s\n' "$$filled" >$$file || exit; done
	cat recipes/*.yaml >deploy/chart/files/recipes.yaml
	deploy/render >deploy/install.yaml
