# harness/ runs real processes under faults, and history/ checks what their clients saw; both are Go.
# The C files are the harness's disk and clock, and what breaks the broker in each of three ways.
#
# `make torture` takes TIME=10m or FAULTS=1000, SEED=N, and KINDS=kill-broker,split.

TORTURE = tests/fault/torture
TORTURE_BUILD = $(BUILD)/$(TORTURE)
TORTURE_GO = $(GO_IN) $(TORTURE)
TORTURE_SOURCES = $(wildcard $(TORTURE)/go.* $(TORTURE)/*/*.go)

# For each broken broker: the functions that it replaces, the faults that should show that, and the
# violations that count as catching it.
BREAKS = flushing truncation deduplication
WRAPS_flushing = fsync fdatasync
CATCH_flushing = -only blackout-drop -expect inconsistent-offset
WRAPS_truncation = divergence_find
CATCH_truncation = -only isolate-broker -expect replicas-differ
WRAPS_deduplication = producers_check
CATCH_deduplication = -only lose-answers -expect duplicate

.PHONY: torture torture-checker torture-programs torture-run torture-units $(BREAKS:%=catch-%)

torture:
	@src/dist/packages install build torture
	@$(MAKE) $(AGAIN) torture-run

# The three runs mostly wait, so they go side by side however few the cores.
torture-checker:
	@src/dist/packages install build torture
	@$(MAKE) $(AGAIN) torture-units torture-programs $(BREAKS:%=$(TORTURE_BUILD)/mq-brokerd-without-%)
	@$(MAKE) --no-print-directory -s -j3 --output-sync $(BREAKS:%=catch-%)

build/torture/harness: $(TORTURE_SOURCES)
	@$(DRIVERS)/toolchain go
	$(TORTURE_GO) build -o $(abspath $@) ./harness

$(TORTURE_BUILD)/faulty-disk: $(call objects,$(TORTURE)/faulty-disk.c $(TORTURE)/volume.c \
		tests/fault/world/tree.c tests/fault/world/content.c tests/unit/dice.c) $(BUILD)/libmq.a
	$(LINK) -o $@ $^ $(LDLIBS) -lfuse3

$(TORTURE_BUILD)/false-clock.so: $(TORTURE)/false-clock.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -shared -fPIC -o $@ $<

$(TORTURE_BUILD)/mq-brokerd-without-%: $(TORTURE_BUILD)/without-%.o $(BUILD)/src/cmd/mq-brokerd.o \
		$(BUILD)/libmq.a
	$(LINK) $(WRAPS_$*:%=-Wl,--wrap=%) -o $@ $^ $(LDLIBS)

torture-programs: $(PROGRAMS) build/torture/harness $(TORTURE_BUILD)/faulty-disk \
	$(TORTURE_BUILD)/false-clock.so $(if $(filter file,$(origin ETCD)),build/etcd/usr/bin/etcd)

HARNESS = PATH="$(abspath $(BIN)):$$PATH:/usr/sbin:/sbin" build/torture/harness -runs build/torture \
	-helpers $(abspath $(TORTURE_BUILD)) -etcd '$(ETCD)' $(SEED:%=-seed %)

torture-run: torture-programs
	@$(HARNESS) $(TIME:%=-time %) $(FAULTS:%=-faults %) $(KINDS:%=-only %)

torture-units: build/torture/harness
	@$(TORTURE_GO) test -vet=off ./history

# Each ends as soon as it has caught its broker.
$(BREAKS:%=catch-%): catch-%: $(TORTURE_BUILD)/mq-brokerd-without-% torture-programs
	@$(HARNESS) -brokerd $(abspath $<) -time 5m $(CATCH_$*)
