# What the Go modules under tests/ share: `$(GO_IN) DIRECTORY COMMAND`, and their part of `make lint`.

GO_IN = GOMODCACHE=$(abspath build/clients/go) GOFLAGS='-modcacherw -trimpath -buildvcs=false' \
	CGO_ENABLED=0 go -C

GO_MODULES = $(patsubst %/go.mod,%,$(wildcard tests/*/*/go.mod tests/*/*/*/go.mod))

lint-files: $(foreach module,$(GO_MODULES),$(if $(call is_chosen,$(module)),build/lint/$(module)/go.ok))

$(GO_MODULES:%=build/lint/%/go.ok): build/lint/%/go.ok: %/go.mod $(shell find $(GO_MODULES) -name '*.go')
	@mkdir -p $(@D)
	@tests/interop/clients/toolchain go
	! gofmt -d $* 2>&1 | grep ''
	$(GO_IN) $* vet ./...
	@touch $@
