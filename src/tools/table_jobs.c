/* The daemon's half of the table in table.h. */
#include "job/job.h"
#include "tools/table.h"

#define DECLARE_JOB_TYPE(name) extern const struct job_type job_##name;
OPERATIONS(DECLARE_JOB_TYPE)

#define LIST_JOB_TYPE(name) &job_##name,
static const struct job_type *const types[OPERATION_COUNT] = {OPERATIONS(LIST_JOB_TYPE)};

const struct job_type *job_type_of(const struct operation *operation)
{
    size_t row = 0;
    while (operations[row] != operation)
        row++;
    return types[row];
}

void tools_add_kernels(struct device *device)
{
    for (size_t row = 0; row < OPERATION_COUNT; row++)
        if (types[row]->kernels)
            device_add_kernels(device, types[row]->kernels);
}
