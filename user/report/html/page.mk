# What the HTML report embeds. Its scripts are ES modules, which a single file cannot import, so
# they are joined, main.js last: a top-level name must be unique, and only main.js may run at once.

PAGE := $(BUILD)/generated/html
PAGE_SCRIPTS := $(filter-out %/main.js,$(sort $(wildcard user/report/html/*.js))) \
	user/report/html/main.js
PAGE_PARTS := $(foreach part,bundle.js page.css,$(PAGE)/$(part).inc $(PAGE)/$(part).hash)
EMBEDDED += $(PAGE_PARTS)

$(PAGE)/bundle.js: $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	sed -z 's/\nimport [^;]*;//g; s/\nexport /\n/g' $^ >$@

$(PAGE)/page.css: $(sort $(wildcard user/report/html/*.css))
	@mkdir -p $(@D)
	cat $^ >$@

$(PAGE)/%.inc: $(PAGE)/%
	$(EMBED)

# A C string of the source by which the page's Content-Security-Policy allows the part.
$(PAGE)/%.hash: $(PAGE)/%
	echo "\"'sha256-$$(sha256sum <$< | head -c 64 | tr a-f A-F | basenc -d --base16 | base64)'\"" >$@
