# Each C file here is a helper program on the PATH of tests/bench/run.

BENCH_HELPERS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*.c))

.PHONY: bench bench-programs

$(BUILD)/tests/bench/latency: LDLIBS += -lrdkafka

$(BENCH_HELPERS): %: %.o $(BUILD)/libprobe.a $(BUILD)/libmq.a
	$(LINK) -o $@ $^ $(LDLIBS)

bench-programs: $(PROGRAMS) $(BENCH_HELPERS)

bench:
	@src/dist/packages install build test peer
	@$(MAKE) $(AGAIN) bench-programs
	@PATH="$(abspath $(BIN)):$(abspath $(BUILD))/tests/bench:$$PATH" tests/bench/run
