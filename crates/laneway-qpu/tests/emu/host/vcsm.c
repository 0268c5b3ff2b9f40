/* Runs 12 copies of a kernel in memory from /dev/vcsm-cma. */
#include "pi.h"

struct allocation {
    uint32_t size, count, cached, padding;
    char name[32];
    int32_t fd;
    uint32_t handle;
    uint64_t bus;
};

static struct allocation allocate(uint32_t size) {
    struct allocation allocation = {.size = size, .count = 1};
    int device = open("/dev/vcsm-cma", O_RDWR);
    REQUIRE(ioctl(device, 0x80404a5a, &allocation) == 0 && allocation.bus >> 32 == 0);
    close(device);
    return allocation;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    struct allocation kept = allocate(BLOCK_BYTES);
    uint32_t *block = mmap(0, BLOCK_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, kept.fd, 0);
    uint64_t sync = 3;
    REQUIRE(block != MAP_FAILED && ioctl(kept.fd, 0x40086200, &sync) == 0);
    prepare(block, kept.bus, argv[1]);

    /* libvcsm cleans the caches around each job, and finds bus addresses through the mailbox. */
    uint32_t no_blocks[2] = {0, 0};
    REQUIRE(ioctl(open("/dev/vcsm-cma", O_RDWR), 0x80084a5c, no_blocks) == 0);
    REQUIRE(call(LOCK, kept.handle, 0, 0, 0) == kept.bus && call(UNLOCK, kept.handle, 0, 0, 0) == 0);

    /* A mapping keeps a buffer alive. Closing one that has none frees it. */
    close(kept.fd);
    struct allocation first = allocate(4096);
    close(first.fd);
    REQUIRE(first.bus != kept.bus && allocate(4096).bus == first.bus);

    REQUIRE(call(EXECUTE, 12, kept.bus, 0, 1000) == 0);
    print_results(block);
    return 0;
}
