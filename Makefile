# make            builds the programs into bin/
# make demo       pipes a log through a broker; LOG=FILE gives it your own
# make install    installs under PREFIX (/usr/local), inside DESTDIR; `make uninstall` undoes it
# make dist       makes a tarball of the source in build/; `make deb` a Debian package
# make check      runs every test; `make unit`, `make sim` and `make cli` run one kind
#                 ONLY=WORD picks the files with WORD in their path, NAME=WORD the tests
# make sanitize   `make check` under ASan and UBSan; SANITIZE=1 does that for any target
# make tsan       runs the tests of worker threads under TSan; TSAN=1 does that for any target
# make soak       checks for 20 minutes, or for SOAK_SECONDS, that memory and descriptors stay flat
# make interop    tries mq against Apache Kafka and its Java clients; takes ONLY and NAME too
# make torture    runs a cluster under faults, as root; `make torture-checker` tests that test
# make bench      measures mq against Apache Kafka; tests/bench/run lists its settings
# make fuzz       runs each fuzzer for ten minutes, or for FUZZ_SECONDS; takes ONLY too
# make lint       checks the files that changed since they last passed
# make format     lays the C sources out as `make lint` wants them
#
# Sources and tests are found by their place, so a new file needs no line here.

LIBRARIES = libuv libsodium libisal libpcre2-8 zlib liblz4 libzstd snappy jansson inih openssl libcurl

ifdef SANITIZE
# Linked dynamically, gcc's UBSan ignores log_path, by which the tests find a daemon's reports.
CC = gcc
CFLAGS = -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
LDFLAGS = -static-libasan -static-libubsan
BUILD ?= build/sanitize
BIN ?= $(BUILD)/bin
endif

ifdef TSAN
CC = gcc
CFLAGS = -O1 -g -fsanitize=thread
BUILD ?= build/tsan
BIN ?= $(BUILD)/bin
endif

ifdef FUZZ
CC = clang
CFLAGS = -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
BUILD ?= build/fuzz
endif

CFLAGS ?= -O2 -g
BUILD ?= build/plain
BIN ?= bin
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)

WARNINGS = -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 -Wvla -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wpointer-arith \
	-Wno-format-truncation -Wno-unknown-warning-option

# These come before CFLAGS and LDFLAGS, so a packager's word is the last. _FORTIFY_SOURCE needs
# the optimiser, and its checked functions would get past the sanitizers.
if_accepted = $(shell $(CC) -Werror $(1) -x c -S -o /dev/null /dev/null 2>/dev/null && echo $(1))
GIVEN = $(CPPFLAGS) $(CFLAGS)
FORTIFY = $(if $(findstring _FORTIFY_SOURCE,$(GIVEN))$(findstring -fsanitize,$(GIVEN)),,\
	$(if $(filter-out -O0,$(lastword $(filter -O%,$(GIVEN)))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3))
HARDENING := $(FORTIFY) -fPIE -fstack-protector-strong $(call if_accepted,-fstack-clash-protection) \
	$(or $(call if_accepted,-fcf-protection),$(call if_accepted,-mbranch-protection=standard))
LINK_HARDENING = -pie -Wl,-z,relro,-z,now,-z,noexecstack

LANGUAGE := -std=c17 -D_GNU_SOURCE -Isrc $(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -pthread -MMD -MP
LINK = $(CC) $(LINK_HARDENING) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--as-needed
LDLIBS := $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null) -lm

# The flags above are read before a target can install packages, so such a target goes on in
# a second make, which uses every core.
AGAIN = --no-print-directory -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

objects = $(patsubst %.c,$(BUILD)/%.o,$(1))

PROGRAMS = $(patsubst src/cmd/%.c,$(BIN)/%,$(wildcard src/cmd/*.c))

VERSION = $(shell cut -s -d '"' -f 2 src/base/version.h)
PACKAGES ?= build

.PHONY: all clean deb demo dist format have-packages install uninstall
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/libmq.a $(PROGRAMS)

have-packages:
	@src/dist/packages check build

$(BUILD)/%.o: %.c | have-packages
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/libmq.a: $(call objects,$(filter-out src/cmd/%,$(wildcard src/*/*.c src/*/*/*.c)))

$(BUILD)/%.a:
	@rm -f $@
	@$(AR) rcs $@ $^

$(BIN)/%: $(BUILD)/src/cmd/%.o $(BUILD)/libmq.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LDLIBS)

demo:
	@src/dist/packages install build
	@echo 'Building mq.'
	@$(MAKE) $(AGAIN) all
	@PATH="$(abspath $(BIN)):$$PATH" src/dist/demo $${LOG:+"$$LOG"}

install: all
install uninstall: export DESTDIR := $(DESTDIR)
install uninstall: export PREFIX := $(PREFIX)
install uninstall:
	@src/dist/install $@ $(PROGRAMS)

dist:
	@mkdir -p '$(PACKAGES)'
	@tar -czf '$(PACKAGES)/mq-$(VERSION).tar.gz' --transform 's,^,mq-$(VERSION)/,' --sort=name \
		--owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX --exclude-backups \
		$(addprefix --exclude=bin/,$(notdir $(PROGRAMS))) \
		.ci .clang-format .clang-tidy .gitignore CHANGELOG.md INSTALL Makefile README.md \
		bin completions man src tests
	@echo '$(PACKAGES)/mq-$(VERSION).tar.gz'

deb: all
	@src/dist/packages check deb
	@src/dist/debian/build $(VERSION) '$(PACKAGES)' $(PROGRAMS)

format:
	@find src tests -name '*.[ch]' -exec clang-format -i {} +

clean:
	rm -rf build $(PROGRAMS)

include $(wildcard tests/*.mk tests/*/*.mk tests/*/*/*.mk)
-include $(wildcard $(BUILD)/*/*/*.d $(BUILD)/*/*/*/*.d)
