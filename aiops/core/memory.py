import gc


def settle_heap() -> None:
    """Call once a process has loaded its code.

    A batch of alerts allocates enough to set off full collections, each of which would walk
    through all of Django again.
    """
    gc.freeze()
    gc.set_threshold(20_000)
