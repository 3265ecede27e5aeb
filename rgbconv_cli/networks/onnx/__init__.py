"""An ONNX file as a network whose layers ONNX Runtime computes."""
