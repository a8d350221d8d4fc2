/* NVML for a machine with two GPUs, whose minor numbers are 201 and 200. GPU N is near CPU N.
 * The Xid in the file that $FAKE_XID names befalls GPU 1, and the file is then removed.
 * GPU 0 is 80% busy with 3 GiB in use, and GPU 1 is idle. Neither says so while the file that
 * $FAKE_BLIND names is there. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, TIMEOUT = 10, XID_EVENT = 8 };
struct event { unsigned long gpu; unsigned long long type, data; };
struct utilization { unsigned gpu, memory; };
struct memory { unsigned version; unsigned long long total, reserved, free, used; };

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return SUCCESS; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, unsigned long *gpu) { *gpu = index + 1; return SUCCESS; }
int nvmlDeviceGetIndex(unsigned long gpu, unsigned *index) { *index = gpu - 1; return SUCCESS; }
int nvmlDeviceGetMinorNumber(unsigned long gpu, unsigned *minor) { *minor = 202 - gpu; return SUCCESS; }
int nvmlDeviceGetName(unsigned long gpu, char *name, unsigned size) { snprintf(name, size, "Fake %lu", gpu - 1); return SUCCESS; }
int nvmlDeviceGetCpuAffinity(unsigned long gpu, unsigned size, unsigned long *set) { set[0] = 1 << (gpu - 1); return SUCCESS; }
int nvmlDeviceGetSupportedEventTypes(unsigned long gpu, unsigned long long *types) { *types = XID_EVENT; return SUCCESS; }
int nvmlDeviceRegisterEvents(unsigned long gpu, unsigned long long types, void *set) { return SUCCESS; }
int nvmlEventSetCreate(void **set) { *set = "set"; return SUCCESS; }
int nvmlEventSetFree(void *set) { return SUCCESS; }

static int sight(void) {
    const char *file = getenv("FAKE_BLIND");
    return file && access(file, F_OK) == 0 ? NOT_SUPPORTED : SUCCESS;
}
int nvmlDeviceGetUtilizationRates(unsigned long gpu, struct utilization *use) { use->gpu = gpu == 1 ? 80 : 0; return sight(); }
int nvmlDeviceGetMemoryInfo_v2(unsigned long gpu, struct memory *memory) { memory->used = gpu == 1 ? 3ULL << 30 : 0; return sight(); }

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
