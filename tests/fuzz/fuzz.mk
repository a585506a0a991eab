# Each tests/fuzz/NAME_fuzz.c is linked twice: with libFuzzer for `make fuzz`, and with replay.c
# as a test. To keep an input that found something, copy it to tests/fuzz/found/NAME/.

FUZZ_SECONDS ?= 600
FUZZERS = $(foreach test,$(TESTS_replay),$(if $(call is_chosen,$(test)),$(test)er))
FUZZ_PARTS = $(BUILD)/tests/fuzz/fuzz.o $(WORLD) $(BUILD)/libfuzztext.a $(BUILD)/libtest.a \
	$(BUILD)/libmq.a

.PHONY: fuzz fuzzers

$(BUILD)/libfuzztext.a: $(call objects,$(wildcard tests/fuzz/text/*.c))

$(TESTS_replay): %: %.o $(BUILD)/tests/fuzz/replay.o $(FUZZ_PARTS)
	$(LINK) -o $@ $^ $(LDLIBS) -lcmocka

$(TESTS_replay:=er): %er: %.o $(BUILD)/tests/fuzz/libfuzzer.o $(FUZZ_PARTS)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LDLIBS) -lcmocka

ifdef FUZZ
# libFuzzer brings its own main(), and should not be guided by the simulator's branches.
$(BUILD)/tests/unit/test.o: CPPFLAGS += -Dmain=test_main -Wno-missing-prototypes
$(WORLD): CFLAGS += -fno-sanitize=fuzzer-no-link
endif

fuzzers: $(FUZZERS)

fuzz:
	@src/dist/packages install build test fuzz
	@$(MAKE) $(AGAIN) fuzzers FUZZ=1
	@tests/fuzz/run $(JOBS) $(FUZZ_SECONDS) $(FUZZERS:$(BUILD)/%=build/fuzz/%)
