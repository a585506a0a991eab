# Each bats file here needs more than Debian's packages, which `make check` does without.
# clients/ holds a small driver for each Kafka client, and the scenarios that all of them go through.
# The clients come from their registries into build/clients, in the versions that clients/ pins.

CLIENTS = java librdkafka librdkafka-newest franz-go sarama confluent-kafka kafka-python kafkajs
DRIVERS = tests/interop/clients
INSTALLED = $(abspath build/clients)

# The slowest go first.
TESTS_interop = tests/interop/kgo.bats $(filter-out %/kgo.bats,$(wildcard tests/interop/*.bats)) \
	$(CLIENTS:%=build/clients/tests/interop/client_%.bats)

NEEDS_client_java = java/Client.class
NEEDS_client_librdkafka = librdkafka
NEEDS_client_librdkafka-newest = librdkafka newest/librdkafka.so.1
NEEDS_client_franz-go = go-clients
NEEDS_client_sarama = go-clients
NEEDS_client_confluent-kafka = python/done
NEEDS_client_kafka-python = python/done
NEEDS_client_kafkajs = js/done
NEEDS_kgo = kgo.test
NEEDS_rsyslog = rsyslog/done
needs = $(addprefix build/clients/,$(or $(NEEDS_$(basename $(notdir $(1)))),kafka))

.PHONY: interop interop-peers

interop:
	@src/dist/packages install build test peer clients
	@$(MAKE) $(AGAIN) interop-peers KIND=$@
	@$(MAKE) $(AGAIN) chosen-tests KIND=$@

interop-peers: $(PROGRAMS) $(HELPERS) $(PRELOADS) $(CHOSEN) $(foreach test,$(CHOSEN),$(call needs,$(test)))

# The scenarios take their client from the name that they are run by.
build/clients/tests/interop/client_%.bats:
	@mkdir -p $(@D)
	@ln -sfr $(DRIVERS)/scenarios.bats $@

build/clients/kafka: tests/interop/kafka.bash
	@mkdir -p $(@D)
	@bash -c 'source $< && kafka_fetch && ln -sfnr "$$KAFKA_JARS" $@ && touch $@'

JAVAC = javac -Xlint:all,-path -Werror -proc:none -cp 'build/clients/kafka/*'

build/clients/java/Client.class: $(DRIVERS)/Client.java build/clients/kafka
	$(JAVAC) -d $(@D) $<

# Never with sanitizers: what they would find in it is librdkafka's.
build/clients/librdkafka: $(DRIVERS)/librdkafka.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -o $@ $< -lrdkafka

# confluent-kafka's wheel carries the newest librdkafka.
build/clients/newest/librdkafka.so.1: build/clients/python/done
	@mkdir -p $(@D)
	@cp build/clients/python/lib/*/site-packages/confluent_kafka.libs/librdkafka* $@

build/clients/python/done: $(DRIVERS)/python/requirements.txt
	@echo 'Getting the Python clients from PyPI into $(@D)'
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

# Two codec packages compile C++, against the headers that come with Node.js, and are in no hurry
# when they run. The cppzst that @kafkajs/zstd names does not compile for Node.js 20.
build/clients/js/done: $(DRIVERS)/js/package.json
	@$(DRIVERS)/toolchain node
	@echo 'Getting KafkaJS from npm into $(@D)'
	@rm -rf $(@D) && mkdir -p $(@D) && cp $< $(@D)
	cd $(@D) && CFLAGS=-O0 CXXFLAGS=-O0 LDFLAGS= MAKEFLAGS= \
		npm_config_nodedir="$$(node -p 'path.resolve(process.execPath, "../..")')" \
		npm install --loglevel=error --no-audit --no-fund --no-package-lock >/dev/null
	@touch $@

GO = $(GO_IN) $(DRIVERS)/go

build/clients/go/done: $(DRIVERS)/go/go.mod $(DRIVERS)/go/go.sum
	@$(DRIVERS)/toolchain go
	@echo 'Getting franz-go and sarama from the Go module proxy into $(@D)'
	$(GO) mod download
	@touch $@

build/clients/go-clients: $(wildcard $(DRIVERS)/go/*.go) build/clients/go/done
	$(GO) build -o $(abspath $@)

# Side by side, the two would each compile what they share.
build/clients/kgo.test: build/clients/go/done | build/clients/go-clients
	$(GO) test -c -vet=off -o $(abspath $@) github.com/twmb/franz-go/pkg/kgo

build/clients/rsyslog/done:
	@tests/fetch-debs $(@D) rsyslog rsyslog-kafka libestr0 libfastjson4
	@touch $@

# Each language's part of `make lint`.

lint-files: $(foreach part,java js python,\
	$(if $(call is_chosen,$(DRIVERS)/$(part)),build/lint/clients/$(part).ok))

build/lint/clients/java.ok: $(wildcard tests/*/*.java tests/*/*/*.java) build/clients/kafka
	@mkdir -p $(@D)
	$(JAVAC) -d $(@D)/classes $(filter %.java,$^)
	@touch $@

build/lint/clients/js.ok: $(wildcard $(DRIVERS)/js/*.js) build/clients/js/done
	@mkdir -p $(@D)
	cd $(DRIVERS)/js && NODE_PATH=$(INSTALLED)/js/node_modules \
		$(INSTALLED)/js/node_modules/.bin/eslint --max-warnings 0
	@touch $@

build/lint/clients/python.ok: $(wildcard $(DRIVERS)/python/*.*) build/clients/python/done
	@mkdir -p $(@D)
	cd $(DRIVERS)/python && $(INSTALLED)/python/bin/ruff check --quiet --no-cache
	cd $(DRIVERS)/python && $(INSTALLED)/python/bin/ruff format --quiet --no-cache --diff
	@touch $@
