# make interop   tries mq against Apache Kafka and its Java clients; ONLY and NAME choose tests

.PHONY: interop

interop:
	@src/dist/packages install build test peer
	@bash -c 'source tests/interop/kafka.bash && kafka_fetch'
	@$(MAKE) $(AGAIN) chosen-tests KIND=$@ TESTS_$@='$(wildcard tests/interop/*.bats)'
