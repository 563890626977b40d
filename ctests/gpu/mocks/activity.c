/* libcupti.so: activity records of kernels and copies. A record is begun when its operation is queued,
 * and is incomplete until that has run. Buffers are handed back on another thread. */
#include "cupti_model.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static struct buffer {
    struct buffer *next;
    uint8_t *bytes;
    size_t size, used, records, max_records, incomplete;
    bool full, delivered;
} *buffers;

/* What an operation keeps until it has run. */
struct pending {
    struct buffer *buffer;
    CUpti_Activity *record;
};

static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;
static bool enabled[CUPTI_ACTIVITY_KIND_COUNT];
static size_t dropped;
static CUpti_TimestampCallbackFunc clock_of_tool;

static size_t size_of(CUpti_ActivityKind kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return sizeof(CUpti_ActivityKernel10);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return sizeof(CUpti_ActivityMemcpy6);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_DEVICE:
        return sizeof(CUpti_ActivityDevice5);
    default:
        return 0;
    }
}

static struct buffer *new_buffer(void)
{
    struct buffer fields = {0};
    mock_unlock();
    request_buffer(&fields.bytes, &fields.size, &fields.max_records);
    mock_lock();
    if (!fields.bytes)
        return NULL;
    REQUIRE((uintptr_t)fields.bytes % ACTIVITY_RECORD_ALIGNMENT == 0, NULL, "an activity buffer is not aligned");
    struct buffer **end = &buffers;
    while (*end)
        end = &(*end)->next;
    *end = malloc(sizeof fields);
    **end = fields;
    return *end;
}

static struct buffer *buffer_with_room(size_t size)
{
    for (struct buffer *buffer = buffers; buffer; buffer = buffer->next) {
        buffer->full |=
            buffer->used + size > buffer->size || (buffer->max_records && buffer->records == buffer->max_records);
        if (!buffer->full)
            return buffer;
    }
    struct buffer *buffer = request_buffer ? new_buffer() : NULL;
    return buffer && size <= buffer->size ? buffer : NULL;
}

static void fill_in(void *record, CUpti_ActivityKind kind, const struct operation *operation)
{
    static const uint8_t copy_kinds[] = {
        [TO_DEVICE] = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
        [TO_HOST] = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
        [WITHIN_DEVICE] = CUPTI_ACTIVITY_MEMCPY_KIND_DTOD,
        [TO_PEER] = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
    };
    CUcontext context = operation->context;
    /* A tool's clock is taken to be a whole multiple of the real time. */
    uint64_t rate = clock_of_tool ? (clock_of_tool() / 1e9) / time(NULL) + 0.5 : 1;
#define COMMON_FIELDS \
    .kind = kind, .start = operation->start * rate, .end = operation->end * rate, .deviceId = context->device, \
    .contextId = context->id, .correlationId = operation->correlation
#define COPY_FIELDS COMMON_FIELDS, .copyKind = copy_kinds[operation->direction], .bytes = operation->bytes
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        *(CUpti_ActivityKernel10 *)record = (CUpti_ActivityKernel10){COMMON_FIELDS, .name = operation->kernel->name};
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        *(CUpti_ActivityMemcpy6 *)record = (CUpti_ActivityMemcpy6){COPY_FIELDS, .copyCount = 1};
    else
        *(CUpti_ActivityMemcpyPtoP4 *)record = (CUpti_ActivityMemcpyPtoP4){COPY_FIELDS, .srcDeviceId = context->device,
                                                                           .dstDeviceId = operation->peer->device};
}

void activity_begin(struct operation *operation)
{
    CUpti_ActivityKind kind = operation->kernel ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
                              : operation->peer ? CUPTI_ACTIVITY_KIND_MEMCPY2
                                                : CUPTI_ACTIVITY_KIND_MEMCPY;
    if (enabled[CUPTI_ACTIVITY_KIND_KERNEL])
        mock_complain("the plain kind of kernel record makes kernels run one at a time");
    if (!enabled[kind])
        return;
    struct buffer *buffer = mock_machine.records_to_drop ? NULL : buffer_with_room(size_of(kind));
    if (!buffer) {
        mock_machine.records_to_drop -= mock_machine.records_to_drop > 0;
        dropped++;
        return;
    }
    struct pending *pending = operation->record = malloc(sizeof *pending);
    *pending = (struct pending){buffer, (CUpti_Activity *)(buffer->bytes + buffer->used)};
    fill_in(pending->record, kind, operation);
    buffer->used += size_of(kind);
    buffer->records++;
    buffer->incomplete++;
}

void activity_complete(const struct operation *operation)
{
    struct pending *pending = operation->record;
    if (!pending)
        return;
    struct buffer *buffer = pending->buffer;
    if (operation->kernel && mock_machine.records_without_times > 0)
        mock_machine.records_without_times--;
    else if (!buffer->delivered)
        fill_in(pending->record, pending->record->kind, operation);
    if (--buffer->incomplete == 0 && buffer->delivered)
        free(buffer);
    free(pending);
}

static void *hand_back(void *argument)
{
    const struct buffer *buffer = argument;
    complete_buffer(NULL, 0, buffer->bytes, buffer->size, buffer->used);
    return NULL;
}

enum delivery { FULL_BUFFERS, COMPLETE_BUFFERS, ALL_BUFFERS };

static struct buffer *take_buffer(enum delivery which)
{
    for (struct buffer **link = &buffers, *buffer; (buffer = *link); link = &buffer->next) {
        if (which == ALL_BUFFERS || (!buffer->incomplete && (buffer->full || which == COMPLETE_BUFFERS))) {
            *link = buffer->next;
            return buffer;
        }
    }
    return NULL;
}

/* A flush also waits for buffers that another thread is handing back. */
static void deliver(enum delivery which)
{
    static pthread_mutex_t delivering = PTHREAD_MUTEX_INITIALIZER;
    mock_unlock();
    pthread_mutex_lock(&delivering);
    mock_lock();
    for (struct buffer *buffer; (buffer = take_buffer(which));) {
        struct buffer copy = *buffer;
        buffer->delivered = true;
        if (!buffer->incomplete)
            free(buffer);
        pthread_t worker;
        mock_unlock();
        if (pthread_create(&worker, NULL, hand_back, &copy) != 0 || pthread_join(worker, NULL) != 0)
            abort();
        mock_lock();
    }
    pthread_mutex_unlock(&delivering);
}

void activity_deliver_full_buffers(void)
{
    if (buffers)
        deliver(FULL_BUFFERS);
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete)
{
    ENTER();
    REQUIRE_VALID(request && complete, "a callback is null");
    request_buffer = request;
    complete_buffer = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
{
    ENTER();
    REQUIRE_VALID(clock, "the callback is null");
    clock_of_tool = clock;
    return CUPTI_SUCCESS;
}

static CUptiResult set_enabled(CUpti_ActivityKind kind, bool enable)
{
    REQUIRE(!driver_was_inherited(), CUPTI_ERROR_NOT_INITIALIZED, "CUDA was started before a fork");
    if (kind == CUPTI_ACTIVITY_KIND_KERNEL && enable && enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL])
        return CUPTI_ERROR_NOT_COMPATIBLE;
    REQUIRE(size_of(kind) || kind == CUPTI_ACTIVITY_KIND_KERNEL, CUPTI_ERROR_INVALID_KIND, "the mock does not model this kind");
    mock_resources.activity_kinds += enable - enabled[kind];
    enabled[kind] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    ENTER();
    return set_enabled(kind, true);
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind)
{
    static bool has_dumped;
    ENTER();
    TRY(check_driver());
    REQUIRE(kind == CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ERROR_INVALID_KIND, "the mock dumps only devices");
    for (int id = 0; id < mock_device_count() && !(has_dumped && mock_machine.dumps_devices_once); id++) {
        struct buffer *buffer = buffer_with_room(size_of(kind));
        if (!buffer)
            break;
        *(CUpti_ActivityDevice5 *)(buffer->bytes + buffer->used) = (CUpti_ActivityDevice5){.kind = kind, .id = id};
        buffer->used += size_of(kind);
        buffer->records++;
    }
    has_dumped = true;
    return set_enabled(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    ENTER();
    return set_enabled(kind, false);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    ENTER();
    TRY(check_driver());
    if (!complete_buffer)
        return CUPTI_ERROR_INVALID_OPERATION;
    REQUIRE_VALID(flag == 0 || flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED, "no such flag");
    deliver(flag ? ALL_BUFFERS : COMPLETE_BUFFERS);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid_bytes, CUpti_Activity **record)
{
    ENTER();
    REQUIRE_VALID(buffer && record, "an argument is null");
    uint8_t *last = (uint8_t *)*record;
    REQUIRE_VALID(!last || (last >= buffer && last < buffer + valid_bytes), "the record is not in this buffer");
    uint8_t *next = last ? last + size_of((*record)->kind) : buffer;
    if (next >= buffer + valid_bytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    REQUIRE(size_of(((CUpti_Activity *)next)->kind), CUPTI_ERROR_INVALID_KIND, "the size goes past the valid bytes");
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    ENTER();
    REQUIRE_VALID(count, "the count is null");
    REQUIRE_VALID(!context && !stream, "every buffer is in the global queue");
    *count = dropped;
    dropped = 0;
    return CUPTI_SUCCESS;
}
