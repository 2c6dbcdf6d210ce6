"""Small ONNX graphs with the inputs, outputs and metadata of Ultralytics' exports."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

NAMES = {0: "red", 1: "green"}
DYNAMIC = ("batch", 3, "height", "width")


def metadata(**changes):
    """As Ultralytics 8.4 writes it. None leaves a key out."""
    stated = {
        "description": "Ultralytics YOLO11n model trained on toys.yaml",
        "author": "Ultralytics",
        "stride": 32,
        "task": "detect",
        "head": "Detect",
        "batch": 1,
        "imgsz": [128, 128],
        "names": NAMES,
        "args": {"batch": 1, "dynamic": False, "simplify": True, "opset": None, "nms": None},
        "channels": 3,
        "end2end": False,
    }
    return {key: str(value) for key, value in (stated | changes).items() if value is not None}


class Graph:
    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, kind, *inputs, **attributes):
        """Adds a node, whose inputs are other nodes' names or constants."""
        names = [one if isinstance(one, str) else f"c{len(self.nodes)}_{index}" for index, one in enumerate(inputs)]
        for name, one in zip(names, inputs, strict=True):
            if not isinstance(one, str):
                value = np.asarray(one, np.float32 if np.asarray(one).dtype.kind == "f" else np.int64)
                self.constants.append(numpy_helper.from_array(value, name))
        self.nodes.append(helper.make_node(kind, names, [output := f"n{len(self.nodes)}"], **attributes))
        return output

    def save(self, path, output, shape, stated, half=False):
        kind = TensorProto.FLOAT16 if half else TensorProto.FLOAT
        nodes = [
            helper.make_node("Cast", ["images"], ["pixels"], to=TensorProto.FLOAT),
            *self.nodes,
            helper.make_node("Cast", [output], ["output0"], to=kind),
        ]
        ends = (
            [helper.make_tensor_value_info("images", kind, shape)],
            [helper.make_tensor_value_info("output0", kind, None)],
        )
        graph = helper.make_graph(nodes, "yolo", *ends, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        helper.set_model_props(model, stated)
        onnx.save(model, path)
        return path


def constant(path, output, shape=(1, 3, 128, 128), stated=None):
    """It gives that output for every image."""
    graph = Graph()
    zeros = graph("Mul", graph("ReduceMean", graph("ReduceMean", "pixels", axes=[3], keepdims=0), axes=[1, 2]), 0.0)
    output = graph("Add", zeros, np.asarray(output, float)[None])
    return graph.save(path, output, shape, metadata() if stated is None else stated)


def colour_finder(path, shape=(1, 3, 128, 128), selects=False, half=False, contrast=0.3, **changes):
    """It finds the one box around all that is red, and that around all that is green, with a score of 0.9."""
    graph = Graph()
    colours, blue = graph("Slice", "pixels", [0], [2], [1]), graph("Slice", "pixels", [2], [3], [1])
    mask = graph("Cast", graph("Greater", graph("Sub", colours, blue), contrast), to=TensorProto.FLOAT)
    lows, highs = [], []
    for axis in (2, 3):
        profile = graph("ReduceMax", mask, axes=[axis], keepdims=0)
        first, last = (graph("ArgMax", profile, axis=2, select_last_index=end) for end in (0, 1))
        lows.append(graph("Cast", first, to=TensorProto.FLOAT))
        highs.append(graph("Add", graph("Cast", last, to=TensorProto.FLOAT), 1.0))
    low, high = graph("Concat", *lows, axis=2), graph("Concat", *highs, axis=2)
    scores = graph("Mul", graph("ReduceMax", profile, axes=[2]), 0.9)
    if selects:
        labels = graph("Add", graph("Mul", scores, 0.0), [[0.0], [1.0]])
        output = graph("Pad", graph("Concat", low, high, scores, labels, axis=2), [0, 0, 0, 0, 298, 0])
    else:
        centre, size = graph("Mul", graph("Add", low, high), 0.5), graph("Sub", high, low)
        rows = graph("Concat", centre, size, graph("Mul", scores, np.eye(2)), axis=2)
        output = graph("Pad", graph("Transpose", rows, perm=[0, 2, 1]), [0, 0, 0, 0, 0, 334])
    return graph.save(path, output, shape, metadata(**{"end2end": selects} | changes), half)


def picture(size, red=None, green=None):
    """Grey, with boxes given by their corners."""
    image = np.full((size[1], size[0], 3), 90, np.uint8)
    for channel, box in enumerate((red, green)):
        if box:
            image[box[1] : box[3], box[0] : box[2], channel] = 240
    return image
