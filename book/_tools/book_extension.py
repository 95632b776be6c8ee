"""Tells the notebooks' kernels, which inherit this environment, that the book is being built."""

import os
from typing import Any


def setup(app: Any) -> dict[str, bool]:
    os.environ["CBAI_STATIC_SLIDERS"] = "1"
    os.environ["CBAI_QUIET"] = "1"
    return {"parallel_read_safe": True, "parallel_write_safe": True}
