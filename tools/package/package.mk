# Installing, and Debian's package.

PREFIX ?= /usr/local
UNIT_DIR ?= $(PREFIX)/lib/systemd/system
PACKAGE := tools/package
DEB := $(BUILD)/deb

# $(call each_file,FUNCTION): the function gets a mode, a source and a destination.
define each_file
$(call $(1),755,$(BUILD)/gctrace,$(PREFIX)/bin/gctrace)
$(call $(1),644,$(BUILD)/libgctrace.so,$(PREFIX)/lib/gctrace/libgctrace.so)
$(call $(1),644,$(BUILD)/gctrace.1,$(PREFIX)/share/man/man1/gctrace.1)
$(call $(1),644,include/gctrace/otel_memory.h,$(PREFIX)/include/gctrace/otel_memory.h)
$(call $(1),644,tools/deploy/gctrace.service,$(UNIT_DIR)/gctrace.service)
$(call $(1),644,$(PACKAGE)/sysusers.conf,$(PREFIX)/lib/sysusers.d/gctrace.conf)
$(call $(1),644,$(PACKAGE)/completion.bash,$(PREFIX)/share/bash-completion/completions/gctrace)
$(call $(1),644,$(PACKAGE)/completion.fish,$(PREFIX)/share/fish/vendor_completions.d/gctrace.fish)
endef
install_file = install -D -m $(1) $(2) "$(DESTDIR)$(3)"
remove_file = $(RM) "$(DESTDIR)$(3)"

.PHONY: install uninstall deb

all: $(BUILD)/gctrace.1

$(BUILD)/gctrace.1: $(PACKAGE)/manual $(BUILD)/gctrace
	$^ >$@

install: all ## install under PREFIX (/usr/local), within DESTDIR; it starts nothing
	$(call each_file,install_file)

uninstall: ## remove what that installed
	$(call each_file,remove_file)
	$(RM) -d "$(DESTDIR)$(PREFIX)/lib/gctrace" "$(DESTDIR)$(PREFIX)/include/gctrace"

deb: all ## build build/deb/gctrace_VERSION_ARCH.deb; it needs debhelper
	$(RM) -r $(DEB)/source
	mkdir -p $(DEB)/source
	cp -r $(PACKAGE)/debian $(DEB)/source
	cp -r README.md docs $(DEB)/source
	printf 'gctrace (%s) unstable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' \
		$(VERSION) $(VERSION) "$$(sed -n 's/^Maintainer: //p' $(PACKAGE)/debian/control)" \
		"$$(date -R)" >$(DEB)/source/debian/changelog
	cd $(DEB)/source && GCTRACE_SOURCE="$(CURDIR)" GCTRACE_BUILD="$(BUILD)" MAKEFLAGS= \
		dpkg-buildpackage --build=binary --no-sign --no-check-builddeps
