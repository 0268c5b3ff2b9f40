/* What programs for other Pis, or for older systems, take for granted. Prints what it has found. */
#include "pi.h"

#include <bcm_host.h>
#include <errno.h>
#include <sys/sysmacros.h>

static uint32_t allocate(uint32_t size) {
    return call(LOCK, call(ALLOCATE, size, 4096, 0xc, 0), 0, 0, 0);
}

static int is_mailbox(const char *path) {
    uint32_t message[] = {28, 0, 0x10002, 4, 0, 0, 0};
    return ioctl(open(path, O_RDONLY), _IOWR(100, 0, char *), message) == 0 && message[5] != 0;
}

static void aliases(void) {
    uint32_t bus = allocate(4096), physical = bus & 0x3fffffff;
    volatile uint32_t *first = map_physical(physical, 4096);
    uint32_t others[] = {bus, bus + 0x20000000, physical + 0x20000000, physical | 0xc0000000};
    for (int i = 0; i < 4; i++) ++*(volatile uint32_t *)map_physical(others[i], 4096);
    volatile uint32_t *v3d = map_physical(0x7ec00000, 4096);
    printf("%u %x", *first, *v3d);
#ifdef __x86_64__
    REQUIRE((uintptr_t)first >> 32 == 0);
#endif
}

static void nodes(void) {
    const char *path = "/no/such/folder/mailbox";
    REQUIRE(is_mailbox("char_dev") && !is_mailbox(path) && !is_mailbox("box"));
    REQUIRE(mknod(path, S_IFCHR | 0600, makedev(100, 0)) == 0 && is_mailbox(path));
    REQUIRE(mknod("box", S_IFCHR | 0600, makedev(249, 0)) == 0 && is_mailbox("./box"));
    REQUIRE(unlink("box") == 0 && !is_mailbox("box"));
    REQUIRE(unlink("box") < 0 && errno == ENOENT);
    REQUIRE(mknod("pipe", S_IFIFO | 0600, 0) == 0 && unlink("pipe") == 0);
}

/* The kernel stores the word at its first uniform. */
static void odd_size(const char *kernel) {
    uint32_t data_bus = allocate(6), bus = allocate(BLOCK_BYTES);
    uint16_t *data = map_physical(data_bus, 6);
    uint32_t *block = map_physical(bus, BLOCK_BYTES);
    data[2] = 3;
    prepare(block, bus, kernel);
    block[UNIFORMS] = data_bus + 4;
    REQUIRE(call(EXECUTE, 1, bus, 1, 1000) == 0);
    printf("%u", block[RESULTS]);
}

static void slow(const char *kernel) {
    uint32_t bus = allocate(BLOCK_BYTES);
    prepare(map_physical(bus, BLOCK_BYTES), bus, kernel);
    uint32_t message[] = {40, 0, EXECUTE, 16, 16, 1, bus, 1, 10000, 0};
    int result = ioctl(open("/dev/vcio", O_RDONLY), _IOWR(100, 0, char *), message);
    printf("%s", result == 0 ? "done" : errno == ETIMEDOUT ? "timed out" : "failed");
}

static void unknown(void) {
    uint32_t message[] = {28, 0, 0x40001, 4, 0, 0, 0};
    REQUIRE(ioctl(open("/dev/vcio", O_RDONLY), _IOWR(100, 0, char *), message) == 0);
    REQUIRE(ioctl(open("/dev/vcsm-cma", O_RDWR), 0x80084a70, message) < 0 && errno == EINVAL);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3 && bcm_host_get_peripheral_address() == 0x3f000000);
    if (!strcmp(argv[2], "aliases")) aliases();
    if (!strcmp(argv[2], "nodes")) nodes();
    if (!strcmp(argv[2], "odd size")) odd_size(argv[1]);
    if (!strcmp(argv[2], "slow")) slow(argv[1]);
    if (!strcmp(argv[2], "unknown")) unknown();
    return 0;
}
