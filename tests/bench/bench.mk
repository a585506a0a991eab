# Each C file here is a helper program on the PATH of tests/bench/run.

BENCH_HELPERS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*.c))

.PHONY: bench bench-programs

$(BUILD)/tests/bench/latency: LDLIBS += -lrdkafka

$(BENCH_HELPERS): %: %.o $(BUILD)/libprobe.a $(BUILD)/libmq.a
	$(LINK) -o $@ $^ $(LDLIBS)

bench-programs: $(PROGRAMS) $(BENCH_HELPERS)

bench-programs: $(if $(findstring franz,$(or $(ROWS),franz)),$(BUILD)/tests/bench/franz-lines)

$(BUILD)/tests/bench/franz-lines: tests/interop/clients/go/lines/main.go build/clients/go/done
	$(GO_IN) $(<D) build -o $(abspath $@)

NATS_GO = $(GO_IN) tests/bench/jetstream
NATS_MODULE = $(wildcard tests/bench/jetstream/go.*)

bench-programs: $(if $(findstring nats,$(or $(ROWS),nats)),build/nats/nats-server build/nats/jetstream)

build/nats/nats-server: $(NATS_MODULE)
	@tests/interop/clients/toolchain go
	@echo 'Getting NATS from the Go module proxy into $(@D)'
	$(NATS_GO) build -o $(abspath $@) github.com/nats-io/nats-server/v2

build/nats/jetstream: $(NATS_MODULE) tests/bench/jetstream/main.go | build/nats/nats-server
	$(NATS_GO) build -o $(abspath $@)

bench:
	@src/dist/packages install build test peer bench
	@$(MAKE) $(AGAIN) bench-programs
	@PATH="$(abspath $(BIN)):$(abspath $(BUILD))/tests/bench:$(abspath build/nats):$$PATH" tests/bench/run
