/* A symbol, as each language would spell it, and as text to be cleaned or recoded. */
#include "fuzz.h"
#include "runtime/ghc/names.h"
#include "runtime/julia/names.h"
#include "runtime/jvm/encodings.h"
#include "runtime/ocaml/names.h"
#include "runtime/runtime.h"
#include "stack/demangle.h"
#include "util/recoder.h"
#include "util/text.h"

static void spell(const char *symbol, char *name, size_t size)
{
	char ocaml[MAX_OCAML_NAME];
	struct ghc_name haskell;

	demangle(symbol, name, size);
	julia_demangle(symbol, name, size);
	jvm_spell_class(symbol, name, size);
	ocaml_spell_symbol(symbol, ocaml);
	ghc_parse_symbol(symbol, &haskell);
	ghc_parse_primitive(symbol, haskell.text);
	ghc_parse_constructor(symbol, &haskell);
	for (const struct runtime *const *runtime = builtin_runtimes; *runtime; runtime++) {
		if ((*runtime)->language.is_internal)
			(*runtime)->language.is_internal(symbol);
	}
}

FUZZ(input)
{
	static struct recoder recoder;
	size_t size = 16 + 2 * input__number(&input, 1);
	char *name = xmalloc(size), *again = xmalloc(size);
	struct encoded_text text = { input.bytes, input.size, input.size % 5 };
	char *symbol = input__text(&input);

	spell(symbol, name, size);
	text_clean(name, size, symbol);
	assert(!strpbrk(name, "\033\n") && !strcmp(text_clean(again, size, name), name));
	assert(text_prefix(name, text_width(name)) == strlen(name));
	name[0] = '\0';
	assert(recoder__append(&recoder, name, size, text) <= text.size);
	free(symbol);
	free(again);
	free(name);
}
