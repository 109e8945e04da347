"""Imported by a fork server, so that the nodes forked from it start with their kernels loaded."""

import edge.node.daemon  # noqa: F401
from edge.config.file import Config
from edge.config.models import Models

Models.load(Config()).warm()
