/*
 * A test of the driver. Some drivers silently leave a long loop early, which would make any kernel
 * wrong for some input.
 */

kernel void long_loop(KERNEL_ARGS, const struct loop_params params)
{
    uint value = 1;
    for (uint turn = 0; turn < params.turns; turn++)
        value = LOOP_STEP(value);
    *(global uint *)scratch = value;
}
