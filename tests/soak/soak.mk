.PHONY: soak

SOAK_SECONDS ?= 1200

soak:
	@src/dist/packages install build test
	@$(MAKE) $(AGAIN) all
	@MQ_TEST_BIN='$(abspath $(BIN))' MQ_TEST_SECONDS='$(SOAK_SECONDS)' \
		MQ_TEST_SAMPLES='$(abspath build/soak.tsv)' bats --tap tests/soak/soak.bats
