/* As much of libcuda as numba-cuda needs to launch a kernel: one card, with one context.
 * Every other call answers "not supported". */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_DEVICE = 101, INVALID_CONTEXT = 201, NOT_SUPPORTED = 801 };
enum { MULTIPROCESSOR_COUNT = 16, KERNEL_EXEC_TIMEOUT = 17, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };
enum { MOST_THREADS_A_BLOCK = 0 };

typedef void *Handle;
typedef struct { unsigned grid[3], block[3], shared_bytes; Handle stream; } LaunchShape;

/* The card */

int cuInit(unsigned flags) { return SUCCESS; }
int cuDriverGetVersion(int *version) { *version = 13000; return SUCCESS; }
int cuDeviceGetCount(int *count) { *count = 1; return SUCCESS; }
int cuDeviceGet(int *device, int place) { *device = 0; return place ? INVALID_DEVICE : SUCCESS; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, 0xEE, 16); return SUCCESS; }

int cuDeviceGetName(char *name, int room, int device) {
    snprintf(name, room, "Warp emulator");
    return SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    const char *chosen = getenv("WARPS_CAPABILITY");
    int capability = chosen ? atoi(chosen) : 90;
    switch (attribute) {
    case CAPABILITY_MAJOR: *value = capability / 10; break;
    case CAPABILITY_MINOR: *value = capability % 10; break;
    case MULTIPROCESSOR_COUNT: *value = 132; break;
    case KERNEL_EXEC_TIMEOUT: *value = getenv("WARPS_WATCHDOG") != NULL; break;
    default: *value = 0;
    }
    return SUCCESS;
}

/* The context. As with the real driver, each thread must make it current for itself. */

static char the_context;
static __thread Handle contexts[64];
static __thread int depth;

static int in_context(void) { return contexts[depth] ? SUCCESS : INVALID_CONTEXT; }

int cuDevicePrimaryCtxRetain(Handle *context, int device) {
    *context = &the_context;
    return SUCCESS;
}

int cuDevicePrimaryCtxRelease(int device) { return SUCCESS; }
int cuCtxGetCurrent(Handle *context) { *context = contexts[depth]; return SUCCESS; }
int cuCtxSetCurrent(Handle context) { contexts[depth] = context; return SUCCESS; }
int cuCtxGetDevice(int *device) { *device = 0; return in_context(); }
int cuCtxSynchronize(void) { return in_context(); }
int cuStreamSynchronize(Handle stream) { return in_context(); }

int cuStreamGetCtx(Handle stream, Handle *context) {
    *context = contexts[depth];
    return in_context();
}

int cuCtxPushCurrent(Handle context) {
    if (depth + 1 == sizeof contexts / sizeof *contexts) return INVALID_CONTEXT;
    contexts[++depth] = context;
    return SUCCESS;
}

int cuCtxPopCurrent(Handle *context) {
    int status = in_context();
    if (context) *context = contexts[depth];
    contexts[depth] = NULL;
    if (depth) depth--;
    return status;
}

int cuMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    *free_bytes = *total_bytes = (size_t)80 << 30;
    return in_context();
}

/* Code. The machine code is dropped: the hook in Python knows which PTX it came from. */

static int (*launcher)(const LaunchShape *shape, void **parameters);

void set_launcher(void *function) { launcher = function; }

int cuLibraryLoadData(Handle *library) { *library = malloc(1); return SUCCESS; }
int cuLibraryUnload(Handle library) { free(library); return SUCCESS; }
int cuLibraryGetKernel(Handle *kernel, Handle library) { *kernel = library; return SUCCESS; }
int cuKernelGetFunction(Handle *function, Handle kernel) { *function = kernel; return SUCCESS; }

int cuKernelGetAttribute(int *value, int attribute) {
    *value = attribute == MOST_THREADS_A_BLOCK ? 1024 : 0;
    return SUCCESS;
}

int cuLaunchKernelEx(const LaunchShape *shape, Handle function, void **parameters) {
    if (in_context() != SUCCESS) return INVALID_CONTEXT;
    return launcher ? launcher(shape, parameters) : NOT_SUPPORTED;
}

/* Finding the calls */

int cuGetErrorName(int error, const char **name) {
    *name = error == INVALID_CONTEXT ? "CUDA_ERROR_INVALID_CONTEXT"
        : error == INVALID_DEVICE ? "CUDA_ERROR_INVALID_DEVICE" : "CUDA_ERROR_NOT_SUPPORTED";
    return SUCCESS;
}

int cuGetErrorString(int error, const char **text) {
    *text = "refused by the emulator's driver";
    return SUCCESS;
}

static int not_supported(void) { return NOT_SUPPORTED; }

int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *status) {
    Dl_info self;
    dladdr(not_supported, &self);
    void *library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    *function = dlsym(library, strcmp(name, "cuGetProcAddress") ? name : "cuGetProcAddress_v2");
    if (!*function) *function = not_supported;
    if (status) *status = SUCCESS;
    return SUCCESS;
}
