# The workloads of test_go.py, for each version of Go and each way to link.

GO_SOURCES := $(wildcard $(addprefix $(WORKLOAD_SRC)/go/*.,go c h mod) $(WORKLOAD_SRC)/go/plugins/*/*.go)
GO_BUILD = cd $(WORKLOAD_SRC)/go && CC=gcc GOTOOLCHAIN=local GOFLAGS=-buildvcs=false \
	GOCACHE=$(abspath $(BUILD))/go-cache

# $(call go_rule,NAME,GO,WITH_CGO,FLAGS[,PACKAGE])
define go_rule
WORKLOADS += $(WORKLOAD_OUT)/$(1)
$(WORKLOAD_OUT)/$(1): $(GO_SOURCES)
	$(GO_BUILD) CGO_ENABLED=$(3) $(2) build $(4) -o $(abspath $(WORKLOAD_OUT))/$(1) \
		$(if $(filter 0,$(3)),main.go scenes.go,$(5))
endef

# $(call go_shared_rule,VERSION,GO): the runtime is in a library.
define go_shared_rule
WORKLOADS += $(WORKLOAD_OUT)/go_sites-$(1)-shared
$(WORKLOAD_OUT)/go_sites-$(1)-shared: $(GO_SOURCES)
	$(GO_BUILD) CGO_ENABLED=1 GO111MODULE=off $(2) install -buildmode=shared \
		-pkgdir=$(abspath $(WORKLOAD_OUT))/lib/go-$(1) runtime sync/atomic
	$(GO_BUILD) CGO_ENABLED=1 GO111MODULE=off $(2) build -linkshared \
		-pkgdir=$(abspath $(WORKLOAD_OUT))/lib/go-$(1) -o $$(abspath $$@) main.go scenes.go
endef

# $(call go_rules,VERSION,GO)
define go_rules
$(call go_rule,go_sites-$(1)-plain,$(2),0,)
$(call go_rule,go_sites-$(1)-stripped,$(2),0,-ldflags='-s -w')
$(call go_rule,go_sites-$(1)-cgo-pie,$(2),1,-buildmode=pie -ldflags='-s -w -linkmode=external')
$(call go_rule,go_sites-$(1)-host,$(2),1,-tags=plugins)
$(call go_rule,go_sites-$(1)-host-early.so,$(2),1,-buildmode=plugin,./plugins/early)
$(call go_rule,go_sites-$(1)-host-late.so,$(2),1,-buildmode=plugin -ldflags='-s -w',./plugins/late)
$(call go_shared_rule,$(1),$(2))
endef

go_version = $(shell $(1) env GOVERSION | sed -E 's/^go([0-9]+\.[0-9]+).*/\1/')
go_workloads = $(if $(filter %/go_sites-$(1)-plain,$(WORKLOADS)),,$(eval $(call go_rules,$(1),$(2))))

$(foreach go,$(call has_program,go) $(addsuffix /bin/go,$(call prefixes_with,go)), \
	$(call go_workloads,$(call go_version,$(go)),$(go)))

ifneq ($(call has_program,go),)
$(eval $(call go_rule,lib/libgo_sites.so,go,1,-buildmode=c-shared))
WORKLOADS += $(WORKLOAD_OUT)/go_sites-library
$(WORKLOAD_OUT)/go_sites-library: $(WORKLOAD_SRC)/go/host/host.c $(WORKLOAD_OUT)/lib/libgo_sites.so
	gcc $(WORKLOAD_FLAGS) -o $@ $< -L$(WORKLOAD_OUT)/lib -lgo_sites -Wl,-rpath,'$$ORIGIN/lib'
endif
