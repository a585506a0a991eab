# Each file that passes leaves a stamp in build/lint, and is not checked again until it, or
# something it includes, changes. ONLY=WORD picks the files with WORD in their path.

LINTED = $(wildcard src/*/*.[ch] src/*/*/*.[ch] src/*/*.def src/*/*/*.def tests/*/*.[ch] \
	tests/*/*/*.[ch] man/*.[1-8] tests/*/*.bats tests/*/*/*.bats tests/*/*.bash \
	tests/*/*/*.bash completions/*) \
	$(shell grep -rlIE '^.!(/usr)?/bin/(env )?(ba)?sh' .ci src/dist tests $(wildcard bin))
STAMPS = $(foreach path,$(sort $(LINTED)),$(if $(call is_chosen,$(path)),build/lint/$(path).ok))

.PHONY: lint lint-files

lint:
	@src/dist/packages check build test peer clients lint
	@$(MAKE) $(AGAIN) --keep-going --output-sync lint-files

lint-files: $(STAMPS)
	@echo '$(words $^) files pass'

build/lint/tests/%: LANGUAGE += -Itests

# gcc finds some faults only while it optimises.
build/lint/%.c.ok: %.c .clang-format .clang-tidy tests/layers
	@mkdir -p $(@D)
	clang-format --dry-run -Werror $<
	tests/layers $<
	gcc $(LANGUAGE) $(WARNINGS) -Werror -O2 -S -o /dev/null -MMD -MP -MT $@ -MF $@.d $<
	clang $(LANGUAGE) $(WARNINGS) -Werror -fsyntax-only $<
	clang-tidy --quiet $< -- $(LANGUAGE) -fno-caret-diagnostics
	@touch $@

build/lint/%.h.ok: %.h .clang-format tests/layers
	@mkdir -p $(@D)
	clang-format --dry-run -Werror $<
	tests/layers $<
	@touch $@

build/lint/%.def.ok: %.def tests/layers
	@mkdir -p $(@D)
	tests/layers $<
	@touch $@

# Not "style", whose notes depend on which pages this machine has installed.
build/lint/man/%.ok: man/%
	@mkdir -p $(@D)
	mandoc -Tlint -Wwarning $<
	@touch $@

build/lint/completions/_mq.ok: completions/_mq
	@mkdir -p $(@D)
	zsh --no-rcs --no-exec $<
	@touch $@

build/lint/%.fish.ok: %.fish
	@mkdir -p $(@D)
	fish --no-config --no-execute $<
	@touch $@

build/lint/%.ok: %
	@mkdir -p $(@D)
	shellcheck --external-sources --source-path=SCRIPTDIR $<
	@touch $@

-include $(wildcard build/lint/*/*/*.d build/lint/*/*/*/*.d)
