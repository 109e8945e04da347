"""Starting TensorFlow, without its chatter."""

import logging
import os

from edge.models.runner import stderr_muted


def load_tensorflow() -> None:
    """Call it before importing anything that imports Keras: these settings are read at import."""
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # its convolutions train a quarter faster
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    with stderr_muted():
        import keras  # noqa: F401
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)
