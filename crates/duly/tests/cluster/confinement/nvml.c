/* NVML for a machine with two GPUs, whose minor numbers are 201 and 200. GPU N is near CPU N.
 * The Xid in the file that $FAKE_XID names befalls GPU 1, and the file is then removed.
 * GPU 0 is 80% busy with 3 GiB in use, and GPU 1 is idle. Neither says so while the file that
 * $FAKE_BLIND names is there. Each has 40 GiB.
 * Each line of the file that $FAKE_HOLDERS names is a pid, and the MiB that it holds on GPU 0.
 * With $FAKE_MIG, GPU 0 is in MIG mode. If this library is preloaded, the driver's tables in /proc
 * are then read from the directory of that name. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, TIMEOUT = 10, XID_EVENT = 8 };
struct event { unsigned long gpu; unsigned long long type, data; };
struct utilization { unsigned gpu, memory; };
struct memory { unsigned version; unsigned long long total, reserved, free, used; };
struct process { unsigned pid; unsigned long long used; unsigned gpu_instance, compute_instance; };

/* A whole GPU's handle is its index plus 1, and an instance's is its place plus FIRST_INSTANCE. */
enum { FIRST_INSTANCE = 10, PLACES = 4 };
static const struct { const char *profile; unsigned id, mib; } instances[PLACES] = {
    {"1g.5gb", 7, 4864}, {0}, {"3g.20gb", 1, 19968}, {"1g.5gb", 8, 4864},
};
#define INSTANCE(handle) instances[(handle) - FIRST_INSTANCE]
static int is_instance(unsigned long gpu) { return gpu >= FIRST_INSTANCE; }
static int is_divided(unsigned long gpu) { return gpu == 1 && getenv("FAKE_MIG"); }

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return SUCCESS; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, unsigned long *gpu) { *gpu = index + 1; return SUCCESS; }
int nvmlDeviceGetIndex(unsigned long gpu, unsigned *index) { *index = gpu - 1; return SUCCESS; }
int nvmlDeviceGetMinorNumber(unsigned long gpu, unsigned *minor) { *minor = 202 - gpu; return SUCCESS; }
int nvmlDeviceGetName(unsigned long gpu, char *name, unsigned size) {
    if (is_instance(gpu)) snprintf(name, size, "Fake 0 MIG %s", INSTANCE(gpu).profile);
    else snprintf(name, size, "Fake %lu", gpu - 1);
    return SUCCESS;
}
int nvmlDeviceGetCpuAffinity(unsigned long gpu, unsigned size, unsigned long *set) { set[0] = 1 << (gpu - 1); return SUCCESS; }
int nvmlDeviceGetSupportedEventTypes(unsigned long gpu, unsigned long long *types) { *types = XID_EVENT; return SUCCESS; }
int nvmlDeviceRegisterEvents(unsigned long gpu, unsigned long long types, void *set) { return SUCCESS; }
int nvmlEventSetCreate(void **set) { *set = "set"; return SUCCESS; }
int nvmlEventSetFree(void *set) { return SUCCESS; }

static int sight(void) {
    const char *file = getenv("FAKE_BLIND");
    return file && access(file, F_OK) == 0 ? NOT_SUPPORTED : SUCCESS;
}
int nvmlDeviceGetUtilizationRates(unsigned long gpu, struct utilization *use) {
    use->gpu = gpu == 1 ? 80 : 0;
    return is_instance(gpu) || is_divided(gpu) ? NOT_SUPPORTED : sight();
}
int nvmlDeviceGetMemoryInfo_v2(unsigned long gpu, struct memory *memory) {
    memory->total = (is_instance(gpu) ? INSTANCE(gpu).mib : 40960ULL) << 20;
    memory->used = gpu == 1 ? 3ULL << 30 : is_instance(gpu) ? 1ULL << 30 : 0;
    return is_divided(gpu) ? NO_PERMISSION : sight();
}

int nvmlDeviceGetComputeRunningProcesses_v3(unsigned long gpu, unsigned *count, struct process *all) {
    FILE *file = gpu == 1 && getenv("FAKE_HOLDERS") ? fopen(getenv("FAKE_HOLDERS"), "r") : NULL;
    unsigned room = *count, pid, mib;
    for (*count = 0; file && fscanf(file, "%u %u", &pid, &mib) == 2; ++*count)
        if (*count < room) all[*count] = (struct process){pid, (unsigned long long)mib << 20, -1, -1};
    if (file) fclose(file);
    return *count > room ? INSUFFICIENT_SIZE : SUCCESS;
}
/* Each process both computes and draws. */
int nvmlDeviceGetGraphicsRunningProcesses_v3(unsigned long gpu, unsigned *count, struct process *all) {
    return nvmlDeviceGetComputeRunningProcesses_v3(gpu, count, all);
}

int nvmlDeviceGetMigMode(unsigned long gpu, unsigned *current, unsigned *pending) { *current = *pending = is_divided(gpu); return SUCCESS; }
int nvmlDeviceGetMaxMigDeviceCount(unsigned long gpu, unsigned *count) { *count = PLACES; return SUCCESS; }
int nvmlDeviceGetMigDeviceHandleByIndex(unsigned long gpu, unsigned place, unsigned long *instance) {
    *instance = FIRST_INSTANCE + place;
    return instances[place].profile ? SUCCESS : NOT_FOUND;
}
int nvmlDeviceGetGpuInstanceId(unsigned long instance, unsigned *id) { *id = INSTANCE(instance).id; return SUCCESS; }
int nvmlDeviceGetComputeInstanceId(unsigned long instance, unsigned *id) { *id = 0; return SUCCESS; }
int nvmlDeviceGetUUID(unsigned long gpu, char *uuid, unsigned size) {
    snprintf(uuid, size, "%s-%lu", is_instance(gpu) ? "MIG" : "GPU", gpu);
    return SUCCESS;
}
int nvmlDeviceGetHandleByUUID(const char *uuid, unsigned long *gpu) { *gpu = atoi(uuid + 4); return SUCCESS; }

int open64(const char *path, int flags, unsigned mode) {
    char other[4096];
    if (getenv("FAKE_MIG") && (!strcmp(path, "/proc/devices") || !strcmp(path, "/proc/driver/nvidia-caps/mig-minors"))) {
        snprintf(other, sizeof other, "%s%s", getenv("FAKE_MIG"), strrchr(path, '/'));
        path = other;
    }
    return openat(AT_FDCWD, path, flags, mode);
}

int nvmlEventSetWait_v2(void *set, struct event *event, unsigned timeout_ms) {
    FILE *file = fopen(getenv("FAKE_XID"), "r");
    int has_one = file && fscanf(file, "%llu", &event->data) == 1;
    if (file) fclose(file);
    if (!has_one) { usleep(20000); return TIMEOUT; }
    unlink(getenv("FAKE_XID"));
    event->gpu = 2;
    event->type = XID_EVENT;
    return SUCCESS;
}
