"""Networks: files, trained weights, the hub and ONNX models."""
