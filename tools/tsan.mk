# gctrace and the unit tests of its threads, built with ThreadSanitizer.

TSAN := $(BUILD)/tsan
TSAN_FLAGS := -O1 -fsanitize=thread
TSAN_OBJECTS := $(SANITIZED:$(BUILD)/sanitized/%=$(TSAN)/obj/%) $(TSAN)/obj/tests/tsan/runtime.o
TSAN_UNIT_TESTS := $(TSAN)/test_symbolizer
TSAN_WRAPPED := clone pthread_attr_setstacksize pthread_setschedparam
TSAN_LINK = $(CC) $(CFLAGS) $(TSAN_FLAGS) $(TSAN_WRAPPED:%=-Wl,--wrap=%) -o $@ $^ $(LIBS)
# Each report is a file of its own, whichever process made it.
TSAN_ENVIRONMENT := TSAN_OPTIONS=log_path=$(abspath $(TSAN))/reports/report
TSAN_PYTEST := $(TSAN_ENVIRONMENT) GCTRACE_BUILD=$(abspath $(TSAN)) $(PYTHON) -m pytest $(PYTEST_FLAGS)
TSAN_VERDICT := ! grep -r -A60 'ThreadSanitizer' $(TSAN)/reports
TSAN_TESTS ?= tests/e2e

.PHONY: test-tsan test-tsan-all tsan-ready

# The ordinary build has made all that is generated.
$(TSAN)/obj/%.o: %.c | all
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CFLAGS) $(TSAN_FLAGS) -MD -MP -c -o $@ $<

$(TSAN)/obj/%.o: $(BUILD)/obj/%.o %.S
	mkdir -p $(@D) && cp $< $@

$(TSAN)/gctrace: $(TSAN)/obj/user/cli/main.o $(TSAN_OBJECTS) $(READERS) $(PROTOBUF).o
	$(TSAN_LINK)

$(TSAN_UNIT_TESTS): $(TSAN)/%: $(TSAN)/obj/tests/unit/%.o $(TSAN_OBJECTS) $(READERS) $(PROTOBUF).o
	$(TSAN_LINK) -lcmocka

tsan-ready: $(TSAN)/gctrace all workloads
	cp $(BUILD)/libgctrace.so $(TSAN)
	ln -sfn ../workloads $(TSAN)/workloads
	$(RM) -r $(TSAN)/reports && mkdir $(TSAN)/reports

test: test-tsan

test-tsan: $(TSAN_UNIT_TESTS) tsan-ready ## look for data races in the tests of the threads
	for test in $(TSAN_UNIT_TESTS); do $$test || exit; done
	$(TSAN_PYTEST) tests/e2e/test_slow_naming.py -m 'not slow' -k 'not overflows'; \
		status=$$?; $(TSAN_VERDICT) && exit $$status

# It is too slow for the tests' own assertions on accuracy, so only its reports count.
test-tsan-all: tsan-ready ## the same in all end-to-end tests, or in TSAN_TESTS; as root
	$(TSAN_PYTEST) $(TSAN_TESTS) -m 'not slow and not alone' --tb=no; [ $$? -le 1 ]
	$(TSAN_VERDICT)
