"""Which Python files belong to a library, and so are not the program's own. SQL asks `_is_library(file)`."""

from __future__ import annotations

import re
import sys

LIBRARIES = sys.stdlib_module_names | {
    *("torch", "torchao", "functorch", "triton", "triton_kernels", "numpy", "jax", "jaxlib", "flax", "tensorflow"),
    *("aiter", "flash_attn", "flashinfer", "sgl_kernel", "xformers", "apex", "transformer_engine", "bitsandbytes"),
    *("accelerate", "einops", "typing_extensions", "packaging", "tqdm"),
}
GLUE = (
    r"torchinductor|torch_compile_cache|transformers/(?:utils|integrations|pytorch_utils|activations)"
    r"|vllm/(?:compilation|utils|_custom_ops|_aiter_ops)|\w*profiler\w*\.py|torch_guard\.py|^csrc/"
)
INSTALLED_UNDER = r"^.*/(?:(?:site|dist)-packages|lib/python3[.\d]*)/"
LIBRARY_PATH = rf"^(?:{'|'.join(sorted(LIBRARIES))})(?:\.py)?(?:/|$)|/torch/|{GLUE}"
"""Of a path without the folder that it is installed under."""


def is_library(file: str) -> bool:
    return bool(re.search(LIBRARY_PATH, re.sub(INSTALLED_UNDER, "", file.replace("\\", "/"))))
