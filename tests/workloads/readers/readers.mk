# A program whose runtime turns up once it is being traced.

$(call workload,late_python,readers/late_python.c,,always)
