def load(f, map_location=None, pickle_module=None, *, mmap=None, **options):
    """Returns `mmap`, which is all that the hook changes."""
    with open(f, "rb"):
        return mmap
