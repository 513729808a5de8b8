/* The names of classes and methods that are generated at run time. */
#include "unit.h"

#include "runtime/jvm/encodings.h"
#include "runtime/jvm/generated_names.h"
#include "util/alloc.h"

static void assert_stable(const char *name, const char *expected)
{
	char *copy = xstrdup(name);

	jvm_stabilize_name(copy);
	assert_string_equal(copy, expected);
	free(copy);
}

TEST(the_jdks_serial_numbers_are_left_out)
{
	char name[64];

	jvm_spell_class("[La/B$$Lambda$17+0x0000000800c01234;", name, sizeof(name));
	assert_string_equal(name, "a.B$$Lambda[]");
	assert_stable("jdk.proxy2.$Proxy41", "jdk.proxy.$Proxy");
	assert_stable("com.sun.proxy.jdk.proxy1.$Proxy0", "com.sun.proxy.jdk.proxy.$Proxy");
	assert_stable("$Proxy7", "$Proxy");
	assert_stable("jdk.MHProxy3.Runnable", "jdk.MHProxy.Runnable");
	assert_stable("jdk.internal.reflect.GeneratedMethodAccessor12",
		      "jdk.internal.reflect.GeneratedMethodAccessor");
}

TEST(the_suffixes_of_libraries_are_left_out)
{
	assert_stable("a.B$$EnhancerBySpringCGLIB$$5f1c9e2a_2$$FastClassBySpringCGLIB$$8e1",
		      "a.B$$EnhancerBySpringCGLIB$$FastClassBySpringCGLIB");
	assert_stable("a.B$$SpringCGLIB$$0", "a.B$$SpringCGLIB");
	assert_stable("CGLIB$save$13", "CGLIB$save");
	assert_stable("a.B$$EnhancerByGuice$$4217788", "a.B$$EnhancerByGuice");
	assert_stable("a.B_$$_jvst3a4_1f", "a.B_$$_jvst");
	assert_stable("a.B$MockitoMock$91723$auxiliary$qTz0XwKe", "a.B$MockitoMock$auxiliary");
	assert_stable("a.B$HibernateProxy$Zk3pQw9a", "a.B$HibernateProxy");
	assert_stable("run$original$aBcDeFgH$accessor$x0Y1z2W3", "run$original$accessor");
}

TEST(names_that_a_programmer_or_javac_chose_are_kept)
{
	static const char *const names[] = {
		"a.Outer$Proxy1",   "a.$Proxy2Factory", "a.B$1",
		"lambda$work$0",    "access$000",	"a.myjdk.proxy2.B",
		"a.B$ByteBuddy$Id", "a.B$$Lambda$",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_stable(names[i], names[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_jdks_serial_numbers_are_left_out),
		cmocka_unit_test(the_suffixes_of_libraries_are_left_out),
		cmocka_unit_test(names_that_a_programmer_or_javac_chose_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
