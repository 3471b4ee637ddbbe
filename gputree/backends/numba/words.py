"""Neighbouring codes of one entry in a vector register, so that columns are compared abreast."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from gputree.backends.numba.compiling import address_of

#: Codes in a word. Each entry's codes are padded to whole words.
WORD = 16
_VECTOR = ir.VectorType(ir.IntType(8), WORD)


class _WordType(types.Type):
    pass


@register_model(_WordType)
class _WordModel(models.PrimitiveModel):
    def __init__(self, manager: Any, own: Any) -> None:
        super().__init__(manager, own, _VECTOR)


_WORD = _WordType("word")


@intrinsic
def load_word(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = address_of(context, builder, signature, args)
        return builder.load(builder.bitcast(place, _VECTOR.as_pointer()), align=1)

    return _WORD(array, types.int64), generate


def _of_two(result: Any, build: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(_: Any, one: Any, other: Any) -> Any:
        return result(_WORD, _WORD), lambda context, builder, signature, args: build(builder, *args)

    return operation


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(WORD)), ir.IntType(64))


def _lesser_known(builder: Any, one: Any, other: Any) -> Any:
    ones = _VECTOR([1] * WORD)  # Less one, the missing code wraps round to the top.
    one, other = builder.sub(one, ones), builder.sub(other, ones)
    return builder.add(builder.select(builder.icmp_unsigned("<", one, other), one, other), ones)


#: Each column's greater code; its lesser, where the missing code counts as the greatest.
greater = _of_two(_WORD, lambda on, a, b: on.select(on.icmp_unsigned(">", a, b), a, b))
lesser_known = _of_two(_WORD, _lesser_known)
#: A bit for each column.
equal = _of_two(types.int64, lambda on, a, b: _bits(on, on.icmp_unsigned("==", a, b)))
below = _of_two(types.int64, lambda on, a, b: _bits(on, on.icmp_unsigned("<", a, b)))
