"""A cache with a memory bound."""

from collections.abc import Hashable


class Cache[Key: Hashable, Value]:
    """Keeps the most recently used entries, within about `max_bytes`.

    It has two generations, which is cheaper than an exact order and safe to share among threads:
    when the young one is full, it replaces the old one. Unlike `lru_cache`, it can be pickled.
    """

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._young: dict[Key, tuple[Value, int]] = {}
        self._old: dict[Key, tuple[Value, int]] = {}
        self._young_bytes = 0

    def get(self, key: Key) -> Value | None:
        entry = self._young.get(key)
        if entry is None:
            entry = self._old.pop(key, None)
            if entry is None:
                return None
            self.put(key, *entry)
        return entry[0]

    def put(self, key: Key, value: Value, n_bytes: int) -> None:
        if 2 * self._young_bytes >= self.max_bytes:
            self._old, self._young, self._young_bytes = self._young, {}, 0
        self._young[key] = value, n_bytes
        self._young_bytes += n_bytes

    def __len__(self) -> int:
        return len(self._young) + len(self._old)
