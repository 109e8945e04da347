"""Imported by a fork server, so that the nodes forked from it start with their kernels loaded."""

import edge.node.daemon  # noqa: F401
from edge.analysis.models import Models
from edge.config.file import Config

Models.load(Config()).warm()
