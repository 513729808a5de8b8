# The workloads of test_go.py, for each version of Go and each way to link.

GO_SOURCES := $(wildcard $(addprefix $(WORKLOAD_SRC)/go/*.,go c h mod))
GO_BUILD = cd $(WORKLOAD_SRC)/go && CC=gcc GOTOOLCHAIN=local GOFLAGS=-buildvcs=false \
	GOCACHE=$(abspath $(BUILD))/go-cache

# $(call go_rule,NAME,GO,WITH_CGO,FLAGS)
define go_rule
WORKLOADS += $(WORKLOAD_OUT)/$(1)
$(WORKLOAD_OUT)/$(1): $(GO_SOURCES)
	$(GO_BUILD) CGO_ENABLED=$(3) $(2) build $(4) -o $(abspath $(WORKLOAD_OUT))/$(1) \
		$(if $(filter 0,$(3)),main.go scenes.go)
endef

# $(call go_rules,VERSION,GO)
define go_rules
$(call go_rule,go_sites-$(1)-plain,$(2),0,)
$(call go_rule,go_sites-$(1)-stripped,$(2),0,-ldflags='-s -w')
$(call go_rule,go_sites-$(1)-cgo-pie,$(2),1,-buildmode=pie -ldflags='-s -w -linkmode=external')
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
