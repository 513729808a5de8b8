# What the HTML report embeds. Its scripts are ES modules, which a single file cannot import, so
# they are joined, each after those that it imports. A top-level name must therefore be unique.

PAGE := $(BUILD)/generated/html
PAGE_SCRIPTS := $(sort $(wildcard user/report/html/*.js))
PAGE_PARTS := $(foreach part,bundle.js page.css,$(PAGE)/$(part).inc $(PAGE)/$(part).hash)
EMBEDDED += $(PAGE_PARTS)

$(PAGE)/bundle.js: $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	grep -o 'from "\./.*"' $^ | sed 's|\(.*/\)\(.*\):from "\./\(.*\)"|\1\3 \1\2|' | tsort | \
		xargs cat | sed -z 's/\nimport [^;]*;//g; s/\nexport /\n/g' >$@

$(PAGE)/page.css: $(sort $(wildcard user/report/html/*.css))
	@mkdir -p $(@D)
	cat $^ >$@

$(PAGE)/%.inc: $(PAGE)/%
	$(EMBED)

# A C string of the source by which the page's Content-Security-Policy allows the part.
$(PAGE)/%.hash: $(PAGE)/%
	echo "\"'sha256-$$(sha256sum <$< | head -c 64 | tr a-f A-F | basenc -d --base16 | base64)'\"" >$@
