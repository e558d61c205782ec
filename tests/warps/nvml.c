/* As much of libnvidia-ml as pynvml, Dask and dask-cuda need: two idle cards, with no MIG.
 * pynvml answers "function not found" for every other call. */

#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6 };
enum { CARDS = 2 };

typedef struct { const char *uuid; } Card;
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned gpu, memory; } Utilization;

static Card cards[CARDS] = {
    {"GPU-eeeeeeee-eeee-eeee-eeee-eeeeeeeeeee0"},
    {"GPU-eeeeeeee-eeee-eeee-eeee-eeeeeeeeeee1"},
};

static int say(char *text, unsigned room, const char *words) {
    snprintf(text, room, "%s", words);
    return SUCCESS;
}

/* The driver */

int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
int nvmlSystemGetCudaDriverVersion(int *version) { *version = 13000; return SUCCESS; }
int nvmlSystemGetDriverVersion(char *text, unsigned room) { return say(text, room, "580.00"); }
const char *nvmlErrorString(int error) { return "refused by the emulator's NVML"; }

/* Finding a card */

int nvmlDeviceGetCount_v2(unsigned *count) { *count = CARDS; return SUCCESS; }
int nvmlDeviceGetIndex(Card *card, unsigned *index) { *index = card - cards; return SUCCESS; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Card **card) {
    if (index >= CARDS) return INVALID_ARGUMENT;
    *card = &cards[index];
    return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Card **card) {
    for (*card = cards; *card < cards + CARDS; ++*card)
        if (!strcmp(uuid, (*card)->uuid)) return SUCCESS;
    return NOT_FOUND;
}

/* What a card is */

int nvmlDeviceGetName(Card *card, char *text, unsigned room) {
    return say(text, room, "Warp emulator");
}

int nvmlDeviceGetUUID(Card *card, char *text, unsigned room) { return say(text, room, card->uuid); }
int nvmlDeviceGetMigMode(Card *card, unsigned *now, unsigned *pending) { return NOT_SUPPORTED; }
int nvmlDeviceIsMigDeviceHandle(Card *card, unsigned *is_mig) { *is_mig = 0; return SUCCESS; }

int nvmlDeviceGetCudaComputeCapability(Card *card, int *major, int *minor) {
    const char *chosen = getenv("WARPS_CAPABILITY");
    int capability = chosen ? atoi(chosen) : 90;
    *major = capability / 10;
    *minor = capability % 10;
    return SUCCESS;
}

int nvmlDeviceGetCpuAffinity(Card *card, unsigned words, unsigned long *cores) {
    return sched_getaffinity(0, words * sizeof *cores, (cpu_set_t *)cores) ? NOT_SUPPORTED : SUCCESS;
}

/* What it is doing */

int nvmlDeviceGetMemoryInfo(Card *card, Memory *memory) {
    *memory = (Memory){.total = 80ull << 30, .free = 79ull << 30, .used = 1ull << 30};
    return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(Card *card, Utilization *use) {
    *use = (Utilization){0, 0};
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v2(Card *card, unsigned *count) {
    *count = 0;
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Card *card, unsigned *count) {
    return nvmlDeviceGetComputeRunningProcesses_v2(card, count);
}
