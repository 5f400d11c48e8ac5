"""Remembering the last few answers to a slow question."""

from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """Unlike `lru_cache`, it takes keys that cannot be hashed, such as an experiment."""

    def __init__(self, size: int) -> None:
        self._known: deque[tuple[object, T]] = deque(maxlen=size)

    def get(self, key: object, work_out: Callable[[], T]) -> T:
        for known, answer in self._known.copy():
            if known == key:
                return answer
        answer = work_out()
        self._known.appendleft((key, answer))
        return answer
