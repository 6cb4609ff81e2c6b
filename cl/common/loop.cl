/* Some drivers leave a loop early and say nothing, which spoils any kernel for some input. */

kernel void long_loop(KERNEL_ARGS, const struct loop_params params)
{
    uint value = 1;
    for (uint turn = 0; turn < params.turns; turn++)
        value = LOOP_STEP(value);
    *(global uint *)scratch = value;
}
