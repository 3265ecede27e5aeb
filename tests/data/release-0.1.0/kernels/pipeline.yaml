name: pipeline
description: The worked example's CNN, from a 4×4 image to one probability. Untrained.
input: {resize: 4x4}
layers:
  - {type: conv, filters: 8, kernel_size: 3, in_channels: 3}
  - {type: relu}
  - {type: maxpool, size: 2}
  - {type: flatten}
  - {type: linear, features: 1}
  - {type: sigmoid}
