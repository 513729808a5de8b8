#include "damage.h"

#define MAX_DAMAGES 16

enum change {
	SET,
	ADD,
	FLIP_BIT,
	POINT_NEARBY,
	POINT_BACK, /* to what was read a little earlier, which makes cycles */
	CHANGE_COUNT,
};

struct damage {
	uint64_t read;
	uint32_t offset;
	uint8_t change;
	uint8_t width;
	uint64_t value;

	bool is_done;
	uint64_t space;
	uint64_t address;
};

static struct damage damages[MAX_DAMAGES];
static size_t damage_count;
static bool spares_files;
static uint64_t read_count, recent_addresses[16];

void damage__begin(struct input input, uint64_t reads)
{
	read_count = 0;
	memset(recent_addresses, 0, sizeof(recent_addresses));
	for (damage_count = 0; input.size && damage_count < MAX_DAMAGES; damage_count++) {
		struct damage *damage = &damages[damage_count];

		*damage = (struct damage){ .read = input__number(&input, 3) % (reads + 1) };
		damage->offset = input__number(&input, 3);
		damage->change = input__number(&input, 1) % CHANGE_COUNT;
		damage->width = 8 >> input__number(&input, 1) % 4;
		damage->value = input__number(&input, 8);
	}
}

uint64_t damage__end(void)
{
	damage_count = 0;
	return read_count;
}

static uint64_t changed(const struct damage *damage, uint64_t old)
{
	switch (damage->change) {
	case ADD:
		return old + (uint64_t)(int16_t)damage->value;
	case FLIP_BIT:
		return old ^ UINT64_C(1) << (damage->value & (8 * damage->width - 1));
	case POINT_NEARBY:
		return damage->address + (uint64_t)(int8_t)damage->value;
	case POINT_BACK:
		return recent_addresses[damage->value % ARRAY_SIZE(recent_addresses)];
	default:
		return damage->value;
	}
}

/* From here on, `value` is the bytes themselves. */
static void inflict(struct damage *damage, uint64_t space, uint64_t address, const uint8_t *bytes,
		    size_t size)
{
	uint64_t offset, old = 0;

	damage->width = MIN(damage->width, size);
	offset = (damage->offset % (size - damage->width + 1)) & -(uint64_t)damage->width;
	memcpy(&old, bytes + offset, damage->width);
	damage->space = space;
	damage->address = address + offset;
	damage->value = changed(damage, old);
	damage->is_done = true;
}

void damage__apply(uint64_t space, uint64_t address, void *buffer, size_t size)
{
	uint8_t *bytes = buffer;

	for (struct damage *damage = damages; size && damage < damages + damage_count; damage++) {
		if (damage->read == read_count)
			inflict(damage, space, address, bytes, size);
		for (size_t i = 0; damage->is_done && damage->space == space && i < damage->width;
		     i++) {
			if (damage->address + i - address < size)
				bytes[damage->address + i - address] = damage->value >> 8 * i;
		}
	}
	recent_addresses[read_count++ % ARRAY_SIZE(recent_addresses)] = address;
}

void damage__spare_files(bool are_spared)
{
	spares_files = are_spared;
}

WRAP(pread);

ssize_t wrap_pread(int fd, void *buffer, size_t size, off_t offset)
{
	ssize_t got = real_pread(fd, buffer, size, offset);

	if (got > 0 && !spares_files)
		damage__apply((uint64_t)fd, (uint64_t)offset, buffer, (size_t)got);
	return got;
}
