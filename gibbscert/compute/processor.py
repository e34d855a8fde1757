"""What the processor can do. Products are chosen by this and by shape, never by timing them, so a
run on one kind of processor is repeatable to the last bit."""

from functools import cache
from typing import NamedTuple

import torch


class Processor(NamedTuple):
    avx512: bool
    bfloat16: bool  # it multiplies bfloat16 itself; elsewhere that is slower than float32
    amd: bool  # MKL and OpenBLAS keep their AVX-512 kernels from it

    @property
    def xeon(self) -> bool:
        return self.avx512 and not self.amd


@cache
def processor() -> Processor:
    has = torch.cpu.get_capabilities()
    avx512 = bool(has.get("avx512_f")) and torch.backends.mkldnn.is_available()
    return Processor(
        avx512=avx512,
        bfloat16=avx512 and bool(has.get("avx512_bf16")),
        amd=bool(has.get("sse4a")),  # no other maker has these instructions
    )
