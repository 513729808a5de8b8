/* For memory that a BPF program may be changing or reading. */
#pragma once

#define READ_ONCE(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define WRITE_ONCE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
