import onnxruntime

from common import CORES, arguments, run

photos, weights, _, folder = arguments()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = CORES if len(photos) == 1 else 1
options.add_session_config_entry("session.intra_op.allow_spinning", "0")
# The model was exported beforehand, so this script need not import onnx.
session = onnxruntime.InferenceSession(weights.replace(".npy", ".onnx"), options)
run(lambda pixels: session.run(None, {"pixels": pixels[None]})[0][0], photos, folder)
