"""Stages, how they are joined, and how one choice's events run through them."""

from streamkit.pipeline.stage import Context, Pipeline, Stage

__all__ = ["Context", "Pipeline", "Stage"]
