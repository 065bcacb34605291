"""The compiler's front end: ONNX models, lowered to the five primitives."""

from .model import import_model, load_model

__all__ = ["import_model", "load_model"]
