export PATH := $(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$(PATH)
BINARY := $(abspath $(or $(CARGO_TARGET_DIR),target))/release/rdmatune

.PHONY: run build test lab bench package docs screenshots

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
	tests/promtool
	tests/lab/run

# The console inside a guest with a real RDMA stack.
lab: build
	@script=$$(mktemp) && trap 'rm -f "$$script"' EXIT && echo '"$(BINARY)" $(ARGS)' >"$$script" && \
		tests/lab/lab --interactive "$$script"

# Every script in benches/, or some: make bench ONLY=check
bench: build
	@status=0; for script in $(if $(ONLY),$(addprefix benches/,$(ONLY)),benches/*); do \
		[ -f "$$script" ] && [ -x "$$script" ] || continue; \
		echo "== $$script"; RDMATUNE_BIN=$(BINARY) "$$script" || status=1; \
	done; exit $$status

# A .deb and an .rpm, in target/package/.
package: build
	@packaging/build $(BINARY) target/package

# The reference pages, which come from the code.
docs:
	@scripts/setup build
	@for page in commands findings keys settings; do \
		env cargo run --quiet --locked -- generate reference $$page >docs/reference/$$page.md || exit; \
	done

screenshots:
	@scripts/setup build
	env cargo test --locked --bin rdmatune -- --ignored screenshots
