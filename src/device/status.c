/* OpenCL status codes: their names, and the one place where failures are counted and logged. */
#include "device/internal.h"

/* A dead device fails every call; its first failures say all there is to say. */
#define LOGGED_FAILURES 32

const char *cl_status_name(cl_int status)
{
#define NAME(code)                                                                                 \
    case code:                                                                                     \
        return #code
    switch (status) {
        NAME(CL_DEVICE_NOT_FOUND);
        NAME(CL_DEVICE_NOT_AVAILABLE);
        NAME(CL_COMPILER_NOT_AVAILABLE);
        NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
        NAME(CL_OUT_OF_RESOURCES);
        NAME(CL_OUT_OF_HOST_MEMORY);
        NAME(CL_MEM_COPY_OVERLAP);
        NAME(CL_BUILD_PROGRAM_FAILURE);
        NAME(CL_MAP_FAILURE);
        NAME(CL_MISALIGNED_SUB_BUFFER_OFFSET);
        NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        NAME(CL_INVALID_VALUE);
        NAME(CL_INVALID_DEVICE);
        NAME(CL_INVALID_CONTEXT);
        NAME(CL_INVALID_COMMAND_QUEUE);
        NAME(CL_INVALID_MEM_OBJECT);
        NAME(CL_INVALID_BUILD_OPTIONS);
        NAME(CL_INVALID_KERNEL_ARGS);
        NAME(CL_INVALID_ARG_SIZE);
        NAME(CL_INVALID_WORK_GROUP_SIZE);
        NAME(CL_INVALID_EVENT);
        NAME(CL_INVALID_OPERATION);
        NAME(CL_INVALID_BUFFER_SIZE);
    default:
        return "an OpenCL error";
    }
}

bool cl_check(struct card *card, cl_int status, const char *call)
{
    if (status == CL_SUCCESS)
        return true;
    card->guards.alarms++;
    uint64_t count = ++card->errors;
    if (count <= LOGGED_FAILURES)
        log_error("%s failed with %s (%d)%s", call, cl_status_name(status), status,
                  count == LOGGED_FAILURES ? "; further failures are only counted" : "");
    return false;
}
