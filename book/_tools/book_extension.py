"""Tells the notebooks' kernels, which inherit this environment, that the book is being built."""

import os
from typing import Any

from jupyter_client import KernelManager


def setup(app: Any) -> dict[str, bool]:
    os.environ["CBAI_STATIC_SLIDERS"] = "1"
    os.environ["CBAI_QUIET"] = "1"
    # Kernels warn about unencrypted connections, and MyST-NB has no setting for this.
    if hasattr(KernelManager, "transport_encryption"):
        KernelManager.transport_encryption.default_value = "auto"
    return {"parallel_read_safe": True, "parallel_write_safe": True}
