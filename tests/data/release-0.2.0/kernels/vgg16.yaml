name: vgg16
description: VGG-16 as in torchvision, without weights.
input:
  resize: 256
  resample: bilinear
  crop: 224
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
layers:
  - {type: conv, weights: features.0.weight, filters: 64, kernel_size: 3, padding: 1, in_channels: 3}
  - {type: relu}
  - {type: conv, weights: features.2.weight, filters: 64, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: maxpool, size: 2}
  - {type: conv, weights: features.5.weight, filters: 128, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: conv, weights: features.7.weight, filters: 128, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: maxpool, size: 2}
  - {type: conv, weights: features.10.weight, filters: 256, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: conv, weights: features.12.weight, filters: 256, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: conv, weights: features.14.weight, filters: 256, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: maxpool, size: 2}
  - {type: conv, weights: features.17.weight, filters: 512, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: conv, weights: features.19.weight, filters: 512, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: conv, weights: features.21.weight, filters: 512, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: maxpool, size: 2}
  - {type: conv, weights: features.24.weight, filters: 512, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: conv, weights: features.26.weight, filters: 512, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: conv, weights: features.28.weight, filters: 512, kernel_size: 3, padding: 1}
  - {type: relu}
  - {type: maxpool, size: 2}
  # torchvision's adaptive pool changes nothing at 224×224, and dropout nothing at inference.
  - {type: flatten}
  - {type: linear, weights: classifier.0.weight, features: 4096, in_features: 25088}
  - {type: relu}
  - {type: linear, weights: classifier.3.weight, features: 4096, in_features: 4096}
  - {type: relu}
  - {type: linear, weights: classifier.6.weight, features: 1000, in_features: 4096}
