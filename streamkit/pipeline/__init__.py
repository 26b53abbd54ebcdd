"""Stages, how they are joined, and how one choice's events run through them."""

from streamkit.pipeline.draft import Draft, Fault
from streamkit.pipeline.stage import Context, Pipeline, Stage

__all__ = ["Context", "Draft", "Fault", "Pipeline", "Stage"]
