# make          builds the programs into bin/

LIBRARIES = libuv libsodium libisal zlib liblz4 libzstd snappy jansson inih

CFLAGS ?= -O2 -g
BUILD ?= build/plain
BIN ?= bin

WARNINGS = -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 -Wvla -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wpointer-arith \
	-Wno-format-truncation
LANGUAGE = -std=c17 -D_GNU_SOURCE -Isrc $(shell pkg-config --cflags $(LIBRARIES))
COMPILE := $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -pthread -MMD -MP
LINK := $(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--as-needed
LDLIBS := $(shell pkg-config --libs $(LIBRARIES)) -lm

PROGRAMS = $(patsubst src/cmd/%.c,$(BIN)/%,$(wildcard src/cmd/*.c))
LIBRARY_SOURCES = $(filter-out src/cmd/%,$(wildcard src/*/*.c))

.PHONY: all clean format
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/libmq.a $(PROGRAMS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/libmq.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BIN)/%: $(BUILD)/src/cmd/%.o $(BUILD)/libmq.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LDLIBS)

format:
	find src tests -name '*.[ch]' -exec clang-format -i {} +

clean:
	rm -rf build $(PROGRAMS)

-include $(wildcard $(BUILD)/*/*/*.d)
