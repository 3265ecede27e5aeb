"""Small ONNX models, and what ONNX Runtime makes of them."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


class Graph:
    """A chain of nodes: each reads the one before, unless `source` names another value."""

    def __init__(self, shape, opset=19, type=TensorProto.FLOAT):
        self.shape, self.opset, self.type = shape, opset, type
        self.outputs = []  # By default, the last value.
        self.nodes, self.constants = [], []
        self.last = "x"

    def add(self, operator, *inputs, source=None, **attributes):
        """An input is the name of a value, or an array for a constant."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        source, self.last = source or self.last, f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, [source, *names], [self.last], **attributes))
        return self.last

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def model(self):
        x = helper.make_tensor_value_info("x", self.type, self.shape)
        outputs = list(map(helper.make_empty_tensor_value_info, self.outputs or [self.last]))
        return helper.make_model(
            helper.make_graph(self.nodes, "test", [x], outputs, self.constants),
            opset_imports=[helper.make_opsetid("", self.opset), helper.make_opsetid("my.ops", 1)],
            ir_version=9,
        )

    def save(self, path="model.onnx"):
        onnx.save(self.model(), path)
        return path

    def run(self, image):
        """ONNX Runtime's result, without the batch axis."""
        return run_model(self.model(), image)

    def run_batch(self, images):
        return _run(self.model(), images)


def run_model(model, image):
    return _run(model, image[None])[0]


def _run(model, images):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    return session.run(None, {"x": images})[0]


def save_array(array, path="x.npy"):
    """The arguments that make an array the input."""
    np.save(path, np.asarray(array, np.float32))
    return path, "--input-layout", "chw"


def random_graph(seed):
    """A valid CNN of the commonest operators, and an image for it."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def weights(*shape):
        return (random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    def pair(low, high):
        return random.integers(low, high + 1, 2).tolist()

    channels = pick(1, 2, 3, 4)
    image = random.standard_normal((channels, *pair(9, 16)), np.float32)
    graph = Graph([pick(1, "batch"), *image.shape])
    for _ in range(pick(1, 2, 3)):
        groups = pick(*(n for n in (1, 2, 3, 4) if channels % n == 0))
        size, filters = pair(1, 3), groups * pick(1, 2, 3)
        dilations = pair(1, 2)
        pads = [d * (k - 1) // 2 + pick(0, 1) for d, k in zip(dilations, size, strict=True)]
        padding = pick(
            {"auto_pad": pick("SAME_UPPER", "SAME_LOWER")},
            {"pads": pads + [pad + 1 for pad in pads], "dilations": dilations},
        )
        bank, bias = weights(filters, channels // groups, *size), pick([], [weights(filters)])
        graph.add("Conv", bank, *bias, group=groups, strides=pair(1, 2), **padding)
        channels = filters
        if pick(True, False):
            statistics = [weights(channels) for _ in range(3)]
            graph.add("BatchNormalization", *statistics, weights(channels) ** 2 + 0.5, epsilon=0.1)
        skipped = graph.last
        pick(
            lambda: graph.add(pick("Relu", "Sigmoid", "Tanh", "Abs", "Identity", "Dropout")),
            lambda: graph.add("LeakyRelu", alpha=0.2),
            lambda: graph.add("Clip", np.float32(-0.5), np.float32(0.7)),
            lambda: graph.add("Softmax", axis=pick(1, 2, -1)),
        )()
        if pick(True, False):
            graph.add("Add", pick(skipped, graph.last, weights(1, channels, 1, 1)))
        if pick(True, False):
            pool = pick("MaxPool", "AveragePool")
            graph.add(pool, kernel_shape=pair(2, 3), strides=pair(1, 2), pads=[1] * 4)
    if pick(True, True, False):
        pick(
            lambda: graph.add(pick("GlobalAveragePool", "GlobalMaxPool")),
            lambda: graph.add("ReduceMean", np.array([-1, -2]), keepdims=pick(0, 1)),
            lambda: None,
        )()
        pick(lambda: graph.add("Flatten"), lambda: graph.add("Reshape", np.array([0, -1])))()
        width = len(graph.run(image))
        if pick(True, False):
            graph.add("Gemm", weights(5, width), weights(5), transB=1, alpha=0.5, beta=2.0)
        else:
            graph.add("MatMul", weights(5, width).T)
            graph.add("Add", weights(5))
        graph.add(pick("Softmax", "Sigmoid", "Identity"))
    return graph, image
