"""Models to and from other libraries' forms: ONNX and scikit-learn."""
