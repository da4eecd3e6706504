export PATH := $(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$(PATH)
BINARY := $(abspath $(or $(CARGO_TARGET_DIR),target))/release/rdmatune

.PHONY: run build test lab screenshots

# The console. ARGS are passed on: make run ARGS=--demo
run: build
	@$(BINARY) $(ARGS)

build:
	@scripts/setup build
	@env cargo build --release --locked

test:
	@scripts/setup test
	env cargo fmt --check
	env cargo clippy --locked --all-targets -- -D warnings
	env cargo test --locked
	@$(MAKE) --no-print-directory build
	tests/lab/run

# The console inside a guest with a real RDMA stack.
lab: build
	@script=$$(mktemp) && trap 'rm -f "$$script"' EXIT && echo '"$(BINARY)" $(ARGS)' >"$$script" && \
		tests/lab/lab --interactive "$$script"

screenshots:
	@scripts/setup build
	env cargo test --locked --bin rdmatune -- --ignored screenshots
