"""The peer of a whole command: it runs MODEL on the rows of IMAGES, one by one, on one thread."""

import sys

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
name = session.get_inputs()[0].name
outputs = [session.run(None, {name: image[None]})[0] for image in np.load(sys.argv[2])]
print(f'{{"samples": {len(outputs)}}}')
