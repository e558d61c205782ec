/* Runs a launch, one warp after another. The translated kernel defines Lane, BLOCKS and SITES
 * before it includes this, and `blocks` and `find_variable` after. */

#include <setjmp.h>

typedef u32 Mask; /* a bit for each lane */

enum { GLOBAL = 1, LOCAL = 2, CONST = 4 };
enum { MISALIGNED = 1, OUTSIDE, TRAPPED, NO_TARGET };
enum { PARTED = -1, EXIT = BLOCKS, JUNK = 0xA5 };

typedef struct { u64 start, size, space; } Region;
typedef struct { u64 runs, lanes; } Tally;
typedef struct { int (*run)(Mask active); int rejoin; } Block; /* `run` gives the next, or PARTED */
typedef struct { Mask lanes; int block, rejoin; } Path;

/* program.py has the same layout. */
typedef struct {
    u64 thread_blocks, threads_a_block;
    void **parameters;
    const u64 (*allocations)[2]; /* starts and sizes, by rising start */
    u64 allocation_count;
    Tally *tallies;
    u64 fault, fault_site, fault_thread, fault_value;
} Launch;

static const Block blocks[BLOCKS];
static const Region *find_variable(Lane *lane, u64 address);

static Launch *launch;
static u32 thread_block;
static Lane lanes[32];
static jmp_buf on_fault;

static _Noreturn void fail(Lane *lane, int fault, int site, u64 value) {
    launch->fault = fault;
    launch->fault_site = site;
    launch->fault_thread = thread_block * launch->threads_a_block + lane->thread;
    launch->fault_value = value;
    longjmp(on_fault, 1);
}

/* Memory. An instruction mostly stays within one array, so each remembers its last. */

static struct { u64 start, room; } remembered[SITES + 1];

static Region find_region(Lane *lane, u64 address) {
    const Region *variable = find_variable(lane, address);
    if (variable) return *variable;
    u64 low = 0, high = launch->allocation_count;
    while (low < high) {
        u64 middle = (low + high) / 2;
        if (launch->allocations[middle][0] <= address) low = middle + 1;
        else high = middle;
    }
    if (low == 0) return (Region){0};
    return (Region){launch->allocations[low - 1][0], launch->allocations[low - 1][1], GLOBAL};
}

static __attribute__((noinline, cold)) void check(
    Lane *lane, int site, u64 address, u64 size, int spaces
) {
    if (address % size) fail(lane, MISALIGNED, site, address);
    Region region = find_region(lane, address);
    if (!(region.space & spaces) || region.size < size
        || address - region.start > region.size - size)
        fail(lane, OUTSIDE, site, address);
    if (region.space != LOCAL) { /* which the next lane must not reach */
        remembered[site].start = region.start;
        remembered[site].room = region.size - size + 1;
    }
}

INLINE void *reach(Lane *lane, int site, u64 address, u64 size, int spaces) {
    if (address - remembered[site].start >= remembered[site].room || address % size)
        check(lane, site, address, size, spaces);
    return (void *)address;
}

/* Lanes that part. Each way runs by itself as far as the block's nearest post-dominator. */

static Path ways[32];
static int way_count;

static void send(Mask leaving, int block) {
    int way = 0;
    while (way < way_count && ways[way].block != block) way++;
    if (way == way_count) ways[way_count++] = (Path){0, block};
    ways[way].lanes |= leaving;
}

static __attribute__((noinline)) int part(Mask active, Mask taken, int target, int otherwise) {
    send(taken, target);
    send(active & ~taken, otherwise);
    return PARTED;
}

INLINE int branch(Mask active, Mask taken, int target, int otherwise) {
    if (taken == active) return target;
    return taken ? part(active, taken, target, otherwise) : otherwise;
}

/* Gives the block at whose end the lanes parted, or EXIT if they got to the path's end together. */
static int follow(Path path) {
    Tally *tallies = launch->tallies;
    u64 lane_count = __builtin_popcount(path.lanes);
    for (int block = path.block; block != path.rejoin;) {
        tallies[block].runs++;
        tallies[block].lanes += lane_count;
        int next = blocks[block].run(path.lanes);
        if (next == PARTED) {
            if (way_count > 1) return block;
            next = ways[--way_count].block;
        }
        block = next;
    }
    return EXIT;
}

static void run_warp(Mask present) {
    Path waiting[64] = {{present, 0, EXIT}}; /* 32 lanes can be split into no more than 63 groups */
    for (int count = 1; count;) {
        Path path = waiting[--count];
        int parting = follow(path);
        if (parting == EXIT) continue;
        int rejoin = blocks[parting].rejoin;
        if (rejoin != path.rejoin) waiting[count++] = (Path){path.lanes, rejoin, path.rejoin};
        while (way_count) {
            Path way = ways[--way_count];
            if (way.block != rejoin) waiting[count++] = (Path){way.lanes, way.block, rejoin};
        }
    }
}

void run(Launch *request) {
    launch = request;
    way_count = 0;
    memset(remembered, 0, sizeof remembered);
    memset(lanes, JUNK, sizeof lanes);
    if (setjmp(on_fault)) return;
    for (thread_block = 0; thread_block < launch->thread_blocks; thread_block++)
        for (u32 first = 0; first < launch->threads_a_block; first += 32) {
            for (int lane = 0; lane < 32; lane++) lanes[lane].thread = first + lane;
            run_warp(low_bits(launch->threads_a_block - first));
        }
}
