"""The type of a function that takes `idempotency_key`, which the caller of its tool leaves out.

No type can say "any parameters, and this one by name", so there is one for each number of others.
"""

from typing import Any, Protocol, TypeAlias, TypeVar

R_co = TypeVar("R_co", covariant=True)


class _Keyed0(Protocol[R_co]):
    def __call__(self, *, idempotency_key: str) -> R_co: ...


class _Keyed1(Protocol[R_co]):
    def __call__(self, a: Any, /, *, idempotency_key: str) -> R_co: ...


class _Keyed2(Protocol[R_co]):
    def __call__(self, a: Any, b: Any, /, *, idempotency_key: str) -> R_co: ...


class _Keyed3(Protocol[R_co]):
    def __call__(self, a: Any, b: Any, c: Any, /, *, idempotency_key: str) -> R_co: ...


class _Keyed4(Protocol[R_co]):
    def __call__(self, a: Any, b: Any, c: Any, d: Any, /, *, idempotency_key: str) -> R_co: ...


KeyedFunction: TypeAlias = (
    _Keyed0[R_co] | _Keyed1[R_co] | _Keyed2[R_co] | _Keyed3[R_co] | _Keyed4[R_co]
)
