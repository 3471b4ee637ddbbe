"""The state of the emulated device, for tests to set and read."""

from collections import Counter

#: Decides the order of threads and blocks, and which poison is used.
seed = 0
#: "launches", "to_device", "to_host", and "syncs" (calls that wait for the device unasked).
counts: Counter[str] = Counter()
#: Launches by the kernel's name.
launched: Counter[str] = Counter()
#: Times that the host waited for a stream or an event, a copy "to_host" included.
waits = 0
#: Bytes copied "to_device" and "to_host".
traffic: Counter[str] = Counter()
#: Bytes of memory on the card.
capacity = 16 << 30


def poison() -> int:
    """Return the byte that fills uninitialised memory: huge and positive, or negative."""
    return 0xFE if seed % 2 else 0x7F
