name: alexnet
description: AlexNet as in torchvision, without weights.
input:
  resize: 256
  resample: bilinear
  crop: 224
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
layers:
  - {type: conv, weights: features.0.weight, filters: 64, kernel_size: 11, stride: 4, padding: 2, in_channels: 3}
  - {type: relu}
  - {type: maxpool, size: 3, stride: 2}
  - {type: conv, weights: features.3.weight, filters: 192, kernel_size: 5, padding: 2}
  - {type: relu}
  - {type: maxpool, size: 3, stride: 2}
  - {type: conv, weights: features.6.weight, filters: 384, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: conv, weights: features.8.weight, filters: 256, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: conv, weights: features.10.weight, filters: 256, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: maxpool, size: 3, stride: 2}
  # torchvision's adaptive pool changes nothing at 224×224, and dropout nothing at inference.
  - {type: flatten}
  - {type: linear, weights: classifier.1.weight, features: 4096, in_features: 9216}
  - {type: relu}
  - {type: linear, weights: classifier.4.weight, features: 4096, in_features: 4096}
  - {type: relu}
  - {type: linear, weights: classifier.6.weight, features: 1000, in_features: 4096}
