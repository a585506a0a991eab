# Each bats file here needs a JVM and Apache Kafka, which `make check` does without.

.PHONY: interop

interop:
	@src/dist/packages install build test peer
	@bash -c 'source tests/interop/kafka.bash && kafka_fetch'
	@$(MAKE) $(AGAIN) chosen-tests KIND=$@ TESTS_$@='$(wildcard tests/interop/*.bats)'
