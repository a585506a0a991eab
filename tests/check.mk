# tests/unit/*_test.c   a cmocka program each
# tests/sim/*_test.c    the same, with tests/fault/world/ in place of disk, time and network
# tests/fuzz/*_fuzz.c   the same, fed with what the fuzzers once found (`make replay`)
# tests/cli/*.bats      the programs, as users run them
# tests/fault/*.c       a helper program each, on the PATH of the bats tests
# tests/fault/preload/  a library each, for LD_PRELOAD
#
# The other C files in unit/, sim/ and fault/probe/ are what those tests share.

TESTS_unit = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
TESTS_sim = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/sim/*_test.c))
TESTS_cli = $(wildcard tests/cli/*.bats)
TESTS_replay = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*_fuzz.c))
TESTS_check = $(TESTS_cli) $(TESTS_sim) $(TESTS_replay) $(TESTS_unit)
# Between them, these reach every caller of job_submit() and every lane.
TESTS_tsan = $(patsubst %,tests/cli/%.bats,failover mirror consume_output produce security seal \
	consume_group durability compaction retention etcd_store) $(BUILD)/tests/unit/loop_test
HELPERS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fault/*.c))
PRELOADS = $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/fault/preload/*.c))
WORLD = $(call objects,$(wildcard tests/fault/world/*.c))

is_chosen = $(if $(ONLY),$(findstring $(ONLY),$(1)),all)
CHOSEN = $(foreach test,$(TESTS_$(KIND)),$(if $(call is_chosen,$(test)),$(test)))

.PHONY: check unit sim cli replay sanitize tsan chosen-tests

$(BUILD)/tests/%.o: LANGUAGE += -Itests

$(BUILD)/libtest.a: $(call objects,$(filter-out %_test.c,$(wildcard tests/unit/*.c tests/sim/*.c)))

$(TESTS_unit) $(TESTS_sim): LDLIBS += -lcmocka

$(TESTS_unit): %: %.o $(BUILD)/libtest.a $(BUILD)/libmq.a
	$(LINK) -o $@ $^ $(LDLIBS)

$(BUILD)/libprobe.a: $(call objects,tests/unit/dice.c tests/unit/sample.c $(wildcard tests/fault/probe/*.c))

$(HELPERS): %: %.o $(BUILD)/libprobe.a $(BUILD)/libmq.a
	$(LINK) -o $@ $^ $(LDLIBS)

$(PRELOADS): $(BUILD)/%.so: %.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -shared -fPIC -o $@ $<

# The linker takes nothing from an archive that an object before it has defined.
$(TESTS_sim): %: %.o $(WORLD) $(BUILD)/libtest.a $(BUILD)/libmq.a
	$(LINK) -o $@ $^ $(LDLIBS)

check unit sim cli replay:
	@src/dist/packages install build test
	@$(MAKE) $(AGAIN) chosen-tests KIND=$@

sanitize:
	@$(MAKE) --no-print-directory check SANITIZE=1

tsan:
	@src/dist/packages install build test
	@$(MAKE) $(AGAIN) chosen-tests KIND=$@ TSAN=1

# Installing these packages would start a service.
build/etcd/usr/bin/etcd:
	@tests/fetch-debs build/etcd etcd-server || ! echo 'Name an etcd with ETCD=PROGRAM.' >&2

# Debian 13 gave it a package of its own.
build/prometheus/usr/bin/promtool:
	@tests/fetch-debs build/prometheus promtool 2>/dev/null || tests/fetch-debs build/prometheus prometheus || \
		! echo 'Name a promtool with PROMTOOL=PROGRAM.' >&2

PROMTOOL ?= $(abspath build/prometheus/usr/bin/promtool)
chosen-tests: $(if $(and $(findstring metrics.bats,$(CHOSEN)),$(filter file,$(origin PROMTOOL))),build/prometheus/usr/bin/promtool)

ETCD ?= $(abspath build/etcd/usr/bin/etcd)
chosen-tests: $(if $(and $(findstring etcd,$(CHOSEN))$(findstring operations,$(CHOSEN)),$(filter file,$(origin ETCD))),build/etcd/usr/bin/etcd)
chosen-tests: $(filter-out %.bats,$(CHOSEN)) $(if $(filter %.bats,$(CHOSEN)),$(PROGRAMS) $(HELPERS) $(PRELOADS))
	@MQ_TEST_BUILD='$(abspath $(BUILD))' MQ_TEST_BIN='$(abspath $(BIN))' MQ_TEST_NAME="$(NAME)" \
		MQ_TEST_ETCD='$(ETCD)' MQ_TEST_PROMTOOL='$(PROMTOOL)' tests/run $(JOBS) $(CHOSEN)
