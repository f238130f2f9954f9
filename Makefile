# Each target installs what it needs, on Debian or Ubuntu, as root or through sudo.

PACKAGES := build-essential pkg-config libssl-dev zlib1g-dev openssh-client openssh-server \
	dropbear-bin libnss-wrapper procps jq

.PHONY: demo test lint setup

demo: setup
	cargo build --quiet --workspace --bins
	@target/debug/verbatim-lab scripts/demo $(CURDIR)/target/debug/verbatim

# Most tests wait on servers, so more of them run at once than there are cores.
test: setup
	cargo test --workspace --no-fail-fast -- --test-threads 4

lint: setup
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings

setup:
	@scripts/setup $(PACKAGES)
