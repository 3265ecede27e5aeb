name: resnet18
description: ResNet-18 as in torchvision and timm.
input:
  resize: 256
  resample: bilinear
  crop: 224
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
layers:
  - {type: conv, weights: conv1.weight, filters: 64, kernel_size: 7, stride: 2, padding: 3, bias: false, in_channels: 3}
  - {type: batchnorm, weights: bn1.weight}
  - {type: relu, name: relu}
  - {type: maxpool, name: maxpool, size: 3, stride: 2, padding: 1}

  - {type: conv, weights: layer1.0.conv1.weight, filters: 64, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer1.0.bn1.weight}
  - {type: relu, name: layer1.0.relu}
  - {type: conv, weights: layer1.0.conv2.weight, filters: 64, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer1.0.bn2.weight}
  - {type: add, name: layer1.0.add, from: [layer1.0.bn2, maxpool]}
  - {type: relu, name: layer1.0}

  - {type: conv, weights: layer1.1.conv1.weight, filters: 64, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer1.1.bn1.weight}
  - {type: relu, name: layer1.1.relu}
  - {type: conv, weights: layer1.1.conv2.weight, filters: 64, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer1.1.bn2.weight}
  - {type: add, name: layer1.1.add, from: [layer1.1.bn2, layer1.0]}
  - {type: relu, name: layer1.1}

  - {type: conv, weights: layer2.0.conv1.weight, filters: 128, kernel_size: 3, stride: 2, padding: 1, bias: false}
  - {type: batchnorm, weights: layer2.0.bn1.weight}
  - {type: relu, name: layer2.0.relu}
  - {type: conv, weights: layer2.0.conv2.weight, filters: 128, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer2.0.bn2.weight}
  - {type: conv, weights: layer2.0.downsample.0.weight, filters: 128, kernel_size: 1, stride: 2, bias: false, from: layer1.1}
  - {type: batchnorm, weights: layer2.0.downsample.1.weight}
  - {type: add, name: layer2.0.add, from: [layer2.0.bn2, layer2.0.downsample.1]}
  - {type: relu, name: layer2.0}

  - {type: conv, weights: layer2.1.conv1.weight, filters: 128, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer2.1.bn1.weight}
  - {type: relu, name: layer2.1.relu}
  - {type: conv, weights: layer2.1.conv2.weight, filters: 128, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer2.1.bn2.weight}
  - {type: add, name: layer2.1.add, from: [layer2.1.bn2, layer2.0]}
  - {type: relu, name: layer2.1}

  - {type: conv, weights: layer3.0.conv1.weight, filters: 256, kernel_size: 3, stride: 2, padding: 1, bias: false}
  - {type: batchnorm, weights: layer3.0.bn1.weight}
  - {type: relu, name: layer3.0.relu}
  - {type: conv, weights: layer3.0.conv2.weight, filters: 256, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer3.0.bn2.weight}
  - {type: conv, weights: layer3.0.downsample.0.weight, filters: 256, kernel_size: 1, stride: 2, bias: false, from: layer2.1}
  - {type: batchnorm, weights: layer3.0.downsample.1.weight}
  - {type: add, name: layer3.0.add, from: [layer3.0.bn2, layer3.0.downsample.1]}
  - {type: relu, name: layer3.0}

  - {type: conv, weights: layer3.1.conv1.weight, filters: 256, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer3.1.bn1.weight}
  - {type: relu, name: layer3.1.relu}
  - {type: conv, weights: layer3.1.conv2.weight, filters: 256, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer3.1.bn2.weight}
  - {type: add, name: layer3.1.add, from: [layer3.1.bn2, layer3.0]}
  - {type: relu, name: layer3.1}

  - {type: conv, weights: layer4.0.conv1.weight, filters: 512, kernel_size: 3, stride: 2, padding: 1, bias: false}
  - {type: batchnorm, weights: layer4.0.bn1.weight}
  - {type: relu, name: layer4.0.relu}
  - {type: conv, weights: layer4.0.conv2.weight, filters: 512, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer4.0.bn2.weight}
  - {type: conv, weights: layer4.0.downsample.0.weight, filters: 512, kernel_size: 1, stride: 2, bias: false, from: layer3.1}
  - {type: batchnorm, weights: layer4.0.downsample.1.weight}
  - {type: add, name: layer4.0.add, from: [layer4.0.bn2, layer4.0.downsample.1]}
  - {type: relu, name: layer4.0}

  - {type: conv, weights: layer4.1.conv1.weight, filters: 512, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer4.1.bn1.weight}
  - {type: relu, name: layer4.1.relu}
  - {type: conv, weights: layer4.1.conv2.weight, filters: 512, kernel_size: 3, padding: 1, bias: false}
  - {type: batchnorm, weights: layer4.1.bn2.weight}
  - {type: add, name: layer4.1.add, from: [layer4.1.bn2, layer4.0]}
  - {type: relu, name: layer4.1}

  - {type: global_avgpool, name: avgpool}
  - {type: flatten, name: flatten}
  - {type: linear, weights: fc.weight, features: 1000, in_features: 512}
