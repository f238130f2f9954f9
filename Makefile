# Each target installs what it needs, on Debian or Ubuntu, as root or through sudo.

PREFIX ?= /usr/local
PROFILE ?= release

BUILD_PACKAGES := build-essential pkg-config libssl-dev zlib1g-dev
LAB_PACKAGES := $(BUILD_PACKAGES) openssh-client openssh-server dropbear-bin tinysshd libnss-wrapper procps jq \
	zsh fish csh tcsh busybox
TEST_PACKAGES := $(LAB_PACKAGES) git python3-venv python3-dev valgrind tmux time

# Another choice of targets would change the dependencies' features, and build them again.
BUILD := cargo build --workspace --lib --bins --examples
DEBUG := $(CURDIR)/target/debug
RELEASE := $(CURDIR)/target/release
VENV := $(CURDIR)/target/venv/bin
NODE := tests/typescript/node_modules
GO_MODULES := bindings/go bindings/go/examples tests/go

# The Go binding and the C programs find the library of this checkout.
export PKG_CONFIG_PATH := $(CURDIR)/target/stage/lib/pkgconfig

.PHONY: demo dist distcheck fidelity fuzz soak test test-rust test-bindings test-links lint bench install header setup build

demo:
	@scripts/setup $(LAB_PACKAGES)
	$(BUILD)
	@$(DEBUG)/verbatim-lab scripts/demo $(DEBUG)/verbatim

test: test-rust test-bindings

# Most tests wait on servers, so more of them run at once than there are cores.
test-rust: setup
	cargo test --workspace --no-fail-fast -- --test-threads 4

# The same tests on the OpenSSH link, and then on each link with the `ssh` of OpenSSH 10.5 in NEWER_SSH.
# By default that comes from conda-forge, which needs micromamba.
NEWER_SSH ?= $(CURDIR)/target/openssh/bin
LINK_TESTS := cargo test --workspace --no-fail-fast --test suite --test soak -- --test-threads 4
test-links: setup
	VERBATIM_LINK=openssh $(LINK_TESTS)
	@test -x $(NEWER_SSH)/ssh || micromamba create -qy -p $(CURDIR)/target/openssh -c conda-forge openssh=10.5
	for link in auto openssh; do \
		PATH=$(NEWER_SSH):$$PATH VERBATIM_LINK=$$link $(LINK_TESTS) conformance login masters forwarding no_record_lies || exit; \
	done

test-bindings: build
	$(CC) -Wall -Wextra -Werror -g ffi/tests/abi.c $$(pkg-config --cflags --libs verbatim) -o target/abi
	$(DEBUG)/verbatim-lab valgrind -q --error-exitcode=1 --leak-check=full --show-leak-kinds=definite \
		--errors-for-leak-kinds=definite target/abi
	$(DEBUG)/verbatim-lab go test -C bindings/go -race -count=1 .
	$(DEBUG)/verbatim-lab tests/examples.sh $(DEBUG)
	# The MCP clients spend minutes waiting out real timeouts, so the other tests run meanwhile.
	export VERBATIM=$(DEBUG)/verbatim; pytest="$(DEBUG)/verbatim-lab $(VENV)/pytest -q"; \
		$(DEBUG)/verbatim-lab node --test tests/typescript/mcp.test.js >target/node.log 2>&1 & node=$$!; \
		$$pytest tests/python/test_mcp*.py >target/mcp.log 2>&1 & mcp=$$!; \
		$$pytest bindings/python/tests tests/python --ignore-glob='*/test_mcp*.py'; passed=$$?; \
		wait $$mcp || passed=1; cat target/mcp.log; \
		wait $$node && tail -8 target/node.log || { cat target/node.log; exit 1; }; exit $$passed

lint: build
	cargo fmt --all --check
	rustfmt --edition 2024 --check tests/bench/russh/src/*.rs tests/fuzz/fuzz_targets/*.rs
	cargo clippy --workspace --all-targets -- -D warnings
	$(VENV)/python scripts/layers.py
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	cd bindings/python && $(VENV)/mypy verbatim_ssh examples
	$(NODE)/.bin/biome ci --error-on-warnings
	test -z "$$(gofmt -l bindings/go tests/go)"
	for module in $(GO_MODULES); do go vet -C $$module ./... || exit; done

# ROWS picks rows by a part of their names.
bench: setup
	@scripts/setup ripgrep clustershell pdsh
	cargo build --release --workspace
	cargo build --release --manifest-path tests/bench/russh/Cargo.toml --target-dir target/russh
	$(call bindings,$(RELEASE),release)
	$(VENV)/pip install --quiet paramiko parallel-ssh
	$(CC) -O2 -Wall -Wextra -Werror tests/bench/contender.c $$(pkg-config --cflags --libs verbatim) -o $(RELEASE)/c-bench
	go build -C tests/go -o $(RELEASE)/go-bench ./bench
	$(RELEASE)/verbatim-lab $(VENV)/python tests/bench $(RELEASE) $(ROWS)

fidelity: setup
	$(BUILD)
	$(VENV)/pip install --quiet paramiko
	go build -C tests/go -o $(DEBUG)/go-fidelity ./fidelity
	@$(DEBUG)/verbatim-lab $(VENV)/python tests/fidelity $(DEBUG)

CALLS ?= 100000
SEED ?= 1
# The bytes of a file system for spools, which needs user namespaces; 0 for none.
DISK ?= 4000000
soak:
	@scripts/setup $(LAB_PACKAGES)
	VERBATIM_SOAK_CALLS=$(CALLS) VERBATIM_SOAK_SEED=$(SEED) VERBATIM_SOAK_DISK=$(DISK) VERBATIM_SOAK_FREEZES=100 \
		cargo test --workspace --test soak -- --show-output

SECONDS_EACH ?= 600
fuzz:
	@command -v cargo-fuzz >/dev/null || cargo install --locked cargo-fuzz
	mkdir -p target/corpus/reader target/corpus/messages target/corpus/proxy
	cp tests/fixtures/v1/*.json target/corpus/reader
	for target in reader messages proxy; do \
		cargo +nightly fuzz run --fuzz-dir tests/fuzz $$target target/corpus/$$target -- \
			-max_total_time=$(SECONDS_EACH) || exit; \
	done

# The C library, which is also all that the Go binding needs.
install:
	@scripts/setup $(BUILD_PACKAGES)
	cargo build --profile $(PROFILE) -p verbatim-ffi
	scripts/install $(CURDIR)/target/$(PROFILE:dev=debug) $(PREFIX)

# All that a release offers, in dist/.
dist: setup
	cargo build --release -p verbatim-ssh -p verbatim-ffi
	scripts/dist $(RELEASE)
	cd bindings/python && $(VENV)/maturin build --quiet --release --auditwheel skip \
		--interpreter $(VENV)/python --out ../../dist

# Installs each of those outside the checkout, and runs a command over SSH with it.
distcheck: dist
	$(BUILD)
	$(DEBUG)/verbatim-lab tests/installs.sh

header:
	VERBATIM_WRITE_HEADER=1 cargo test -p verbatim-ffi --test header

setup:
	@scripts/setup $(TEST_PACKAGES)
	@command -v go >/dev/null || scripts/setup golang-go
	@go version | grep -Eq 'go1\.(2[4-9]|[3-9][0-9])' || { echo "Go 1.24 or later is needed." >&2; exit 1; }
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null || scripts/setup chromium
	@test -x $(VENV)/pip || python3 -m venv target/venv
	@$(VENV)/pip install --quiet -r requirements-dev.txt

$(NODE): tests/typescript/package-lock.json
	@node -e 'process.exit(+(parseInt(process.versions.node) < 20))' || { echo "Node.js 20 or later is needed." >&2; exit 1; }
	npm ci --silent --prefix tests/typescript
	@touch $@

build: setup $(NODE)
	$(BUILD)
	$(call bindings,$(DEBUG),dev)

# Stages the C library from a build directory, and installs a wheel built with a profile.
define bindings
	scripts/install $(1) $(CURDIR)/target/stage
	rm -rf target/wheels
	cd bindings/python && $(VENV)/maturin build --quiet --profile $(2) --auditwheel skip \
		--interpreter $(VENV)/python --out ../../target/wheels
	$(VENV)/pip install --quiet --force-reinstall --no-deps target/wheels/*.whl
endef
