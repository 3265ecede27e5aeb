name: prewitt
description: Prewitt's gradients of brightness.
padding: same
border: replicate
labels: [x, y]
scale: 1/3  # The mean of the channels.
weights:
  - - &x
      - [-1,  0,  1]
      - [-1,  0,  1]
      - [-1,  0,  1]
    - *x
    - *x
  - - &y
      - [-1, -1, -1]
      - [ 0,  0,  0]
      - [ 1,  1,  1]
    - *y
    - *y
