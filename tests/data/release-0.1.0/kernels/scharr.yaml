name: scharr
description: Scharr's gradients of brightness, the truest in direction.
padding: same
border: replicate
labels: [x, y]
scale: 1/3  # The mean of the channels.
weights:
  - - &x
      - [ -3,   0,   3]
      - [-10,   0,  10]
      - [ -3,   0,   3]
    - *x
    - *x
  - - &y
      - [ -3, -10,  -3]
      - [  0,   0,   0]
      - [  3,  10,   3]
    - *y
    - *y
