name: lenet5
description: LeNet-5 as textbooks give it, for grey digits of 32×32, without weights.
input:
  resize: 32x32
  gray: luma
layers:
  - {type: conv, filters: 6, kernel_size: 5, in_channels: 1}
  - {type: tanh}
  - {type: avgpool, size: 2}
  # In the paper of 1998, each of these filters reads only some of the six maps.
  - {type: conv, filters: 16, kernel_size: 5}
  - {type: tanh}
  - {type: avgpool, size: 2}
  - {type: flatten}
  - {type: linear, features: 120, in_features: 400}
  - {type: tanh}
  - {type: linear, features: 84}
  - {type: tanh}
  - {type: linear, features: 10}
